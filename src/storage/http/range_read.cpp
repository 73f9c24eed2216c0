#include "storage/http/range_read.h"

#include <fmt/compile.h>

#include <algorithm>

#include "core/column/cells.h"
#include "core/fail.h"
#include "core/fingerprint.h"

namespace headrace::storage {
namespace {

/// One request for the bytes from `offset` on.
struct RangeRequest {
  [[nodiscard]] int64_t end() const { return offset + std::ssize(out); }

  [[nodiscard]] bool is_other_file(const HttpResponse& response) const {
    return response.file_bytes >= 0 && response.file_bytes != file.size;
  }

  [[nodiscard]] bool is_other_range(const HttpResponse& response) const {
    return response.first_byte < 0 || response.first_byte > offset;
  }

  [[nodiscard]] bool skips_too_much(const HttpResponse& response) const {
    return response.status != 206 && file.size - std::ssize(out) > max_skipped_bytes;
  }

  /// Several answers may write to `out`, and the file may have been replaced between them.
  bool is_other_version(const HttpResponse& response) {
    const std::string_view tag = response.header("etag");
    const uint64_t own = hash_bytes(cell_of(tag.empty() ? response.header("last-modified") : tag));
    if (!version) version = own;
    torn = torn || *version != own;
    return torn;
  }

  [[nodiscard]] bool receive(const HttpResponse& response, std::span<const std::byte> piece) {
    if (is_other_file(response) || is_other_range(response) || skips_too_much(response))
      return false;
    if (response.received_bytes == 0 && is_other_version(response)) return false;
    const int64_t position = response.first_byte + response.received_bytes;
    const int64_t from = std::max(position, offset);
    const int64_t to = std::min(position + std::ssize(piece), end());
    if (from < to)
      std::copy_n(piece.begin() + (from - position), to - from, out.begin() + (from - offset));
    return position + std::ssize(piece) <= (response.status == 206 ? end() : file.size);
  }

  const FileInfo& file;
  int64_t offset;
  std::span<std::byte> out;
  int64_t max_skipped_bytes;
  std::optional<uint64_t> version;
  bool torn = false;
};

}  // namespace

std::string range_header(int64_t offset, int64_t bytes) {
  return fmt::format(FMT_COMPILE("Range: bytes={}-{}"), offset, offset + bytes - 1);
}

bool read_range(const FileInfo& file, int64_t offset, std::span<std::byte> out,
                int64_t max_skipped_bytes, const std::function<HttpResponse(HttpRequest&)>& send) {
  check_range(file, offset, std::ssize(out));
  // A server may send less than it was asked for.
  for (RangeRequest range{file, offset, out, max_skipped_bytes}; !range.out.empty();) {
    HttpRequest request{.headers = {range_header(range.offset, std::ssize(range.out))},
                        .receive = [&range](const auto& response,
                                            auto piece) { return range.receive(response, piece); },
                        .hedged = true};
    const HttpResponse response = send(request);
    if (response.status == 416 || range.is_other_file(response)) fail_changed(file);
    if (range.skips_too_much(response)) return false;
    if (range.torn) throw TransientError(fmt::format("'{}' changed while it was read", file.path));
    if (response.status != 206 && response.received_bytes != file.size) fail_changed(file);
    const int64_t reached = std::min(response.first_byte + response.received_bytes, range.end());
    if (range.is_other_range(response) || reached <= range.offset) {
      fail<IoError>("cannot read '{}': the server sent another range than it was asked for",
                    file.path);
    }
    range.out = range.out.subspan(reached - range.offset);
    range.offset = reached;
  }
  return true;
}

}  // namespace headrace::storage
