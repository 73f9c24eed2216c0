#include "formats/webdataset/tar.h"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "core/column/cells.h"
#include "core/fail.h"
#include "core/limits.h"
#include "core/thread/cancellation.h"
#include "formats/values/text_parsing.h"
#include "headrace/byte_size.h"

namespace headrace::formats {
namespace {

constexpr int64_t kTarBlockBytes = 512;
constexpr int64_t kMaxExtensionBytes = kMiB;
constexpr int64_t kMaxPaddingBytes = 64 * kMiB;
constexpr int64_t kMaxHeaderNumber = int64_t{1} << 56;

std::string up_to_nul(std::string_view text) {
  return std::string(text.substr(0, text.find('\0')));
}

/// Parses a number in a header. It is octal, or in base 256 if its first bit is set.
std::optional<int64_t> header_number(std::string_view field) {
  int64_t number = 0;
  if (field.front() == '\x80') {
    for (const char digit : field.substr(1)) {
      if (number >= kMaxHeaderNumber / 256) return std::nullopt;
      number = (number * 256) + static_cast<uint8_t>(digit);
    }
    return number;
  }
  for (const char digit : up_to_nul(field)) {
    if (digit == ' ') continue;
    if (digit < '0' || digit > '7') return std::nullopt;
    number = (number * 8) + (digit - '0');
  }
  return number;
}

bool has_checksum(std::string_view block) {
  constexpr size_t kPlace = 148;
  int64_t sum = 0;
  int64_t high = 0;  // Some old versions of tar summed the bytes as signed ones.
  for (size_t i = 0; i < block.size(); ++i) {
    const auto byte = static_cast<uint8_t>(i >= kPlace && i < kPlace + 8 ? ' ' : block[i]);
    sum += byte;
    high += byte / 128;
  }
  const auto stated = header_number(block.substr(kPlace, 8));
  return stated == sum || stated == sum - (256 * high);
}

struct TarHeader {
  std::optional<std::string> name;
  std::optional<std::string> link;
  std::optional<int64_t> size;
  char type = 0;
};

class TarWalk {
 public:
  explicit TarWalk(ByteStream& stream) : stream_(stream) {}

  void run(const TarVisitor& visit) {
    std::unordered_map<std::string, Range> earlier;
    while (const std::optional<TarHeader> header = next_member()) {
      const std::string& name = header->name.value();
      const bool holds_data = header->type < '1' || header->type > '6';
      const Range content{stream_.position(),
                          stream_.position() + (holds_data ? header->size.value() : 0)};
      if (content.size() > kMaxRowBytes) {
        fail<DataError>("'{}' in '{}' has {}, over the limit of {} for a member", name,
                        stream_.info().path, format_bytes(content.size()),
                        format_bytes(kMaxRowBytes));
      }
      if (header->type == '0' || header->type == '7' ||
          (header->type == 0 && !name.ends_with('/'))) {
        visit.file(name, earlier[name] = content);
      } else if (const auto target = earlier.find(header->link.value());
                 header->type == '1' && target != earlier.end()) {
        visit.file(name, target->second);
      } else if (header->type == '1' || header->type == '2') {
        visit.link(name);
      }
      if (stream_.position() < content.end) {
        stream_.seek(content.end - 1);
        stream_.view(1);
      }
      stream_.seek(round_up(content.end, kTarBlockBytes));
    }
  }

 private:
  /// Returns the next member's header, merged with the extension headers before it. Archives may be
  /// concatenated, so blocks of zeros do not end the walk.
  std::optional<TarHeader> next_member() {
    TarHeader header;
    for (const int64_t start = stream_.position();;) {
      check_cancelled();
      const int64_t at = stream_.position();
      if (at - start > kMaxPaddingBytes)
        fail_damaged(at,
                     "over " + format_bytes(kMaxPaddingBytes) + " have passed without a member");
      const std::string_view block = text_of(stream_.view_at_most(kTarBlockBytes));
      if (block.empty() && closed_) return std::nullopt;
      if (block.empty()) fail_damaged(at, "it has no end mark");
      closed_ = block.find_first_not_of('\0') == std::string_view::npos;
      if (closed_) continue;
      if (at == 0 && block.starts_with("\xfd"
                                       "7zXZ")) {
        fail<DataError>("'{}' is compressed with xz, which cannot be read; unpack it with `unxz`",
                        stream_.info().path);
      }
      const auto size =
          block.size() == kTarBlockBytes ? header_number(block.substr(124, 12)) : std::nullopt;
      if (!size || !has_checksum(block)) fail_damaged(at, "there is no tar header");
      header.type = block[156];
      if (header.type == 'S') fail_damaged(at, kSparse);
      if (std::string_view("LKxXg").find(header.type) != std::string_view::npos) {
        extend(header, *size);
        continue;
      }
      complete(header, block, *size);
      return header;
    }
  }

  static void complete(TarHeader& header, std::string_view block, int64_t size) {
    const std::string folder = up_to_nul(block.substr(345, 155));
    const bool has_folder = up_to_nul(block.substr(257, 6)) == "ustar" && !folder.empty();
    if (!header.name)
      header.name = (has_folder ? folder + "/" : "") + up_to_nul(block.substr(0, 100));
    if (!header.link) header.link = up_to_nul(block.substr(157, 100));
    if (!header.size) header.size = size;
  }

  void extend(TarHeader& header, int64_t size) {
    const int64_t at = stream_.position();
    if (size > kMaxExtensionBytes) fail_damaged(at, "an extension header is over 1MiB");
    std::string_view text = text_of(stream_.view(round_up(size, kTarBlockBytes))).substr(0, size);
    if (header.type == 'L') header.name = up_to_nul(text);
    if (header.type == 'K') header.link = up_to_nul(text);
    // Records are "<their length> <key>=<value>\n".
    while ((header.type == 'x' || header.type == 'X') && !text.empty() && text.front() != '\0') {
      const size_t space = text.find(' ');
      const size_t length = parse_number<size_t>(text.substr(0, space)).value_or(0);
      if (space >= length || length < space + 2 || length > text.size()) {
        fail_damaged(at, "a pax header is malformed");
      }
      const std::string_view record = text.substr(space + 1, length - space - 2);
      if (record.starts_with("path=")) header.name = record.substr(5);
      if (record.starts_with("linkpath=")) header.link = record.substr(9);
      if (record.starts_with("GNU.sparse.")) fail_damaged(at, kSparse);
      if (record.starts_with("size=")) {
        header.size = parse_number<int64_t>(record.substr(5)).value_or(-1);
        if (header.size < 0 || header.size > kMaxHeaderNumber)
          fail_damaged(at, "a size is out of range");
      }
      text.remove_prefix(length);
    }
  }

  [[noreturn]] void fail_damaged(int64_t at, std::string_view how) const {
    fail<DataError>(
        "'{}' is truncated or damaged, or is no tar file: at byte {}, {}. Fetch it again, "
        "or leave it out with a glob such as '*.tar'",
        stream_.info().path, at, how);
  }

  static constexpr const char* kSparse = "a member is sparse, which cannot be read";

  ByteStream& stream_;
  bool closed_ = false;
};

}  // namespace

void walk_tar(ByteStream& stream, const TarVisitor& visit) {
  TarWalk(stream).run(visit);
}

}  // namespace headrace::formats
