#include "formats/io/snappy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

namespace headrace::formats::snappy {
namespace {

// An element starts with a tag byte whose low two bits give its kind.
constexpr unsigned kLiteral = 0;
constexpr unsigned kCopyNear = 1;  // Three bits of the offset in the tag, and one byte.
constexpr unsigned kCopy = 2;      // A two-byte offset.
constexpr unsigned kCopyFar = 3;   // A four-byte offset.

constexpr size_t kShort = 16;

/// The decoded tag of a copy with a one-byte or two-byte offset. Other kinds get an offset of zero,
/// which no valid copy has.
struct Tag {
  uint16_t offset_mask;  ///< It masks the two bytes that follow the tag.
  uint16_t offset_high;
  uint32_t length;
};

constexpr std::array<Tag, 256> kTags = [] {
  std::array<Tag, 256> tags{};
  for (unsigned tag = 0; tag < tags.size(); ++tag) {
    const uint32_t length = (tag >> 2) + 1;
    tags[tag] = {0, 0, length};
    if ((tag & 3) == kCopyNear)
      tags[tag] = {0xff, static_cast<uint16_t>((tag >> 5) << 8), ((tag >> 2) & 7) + 4};
    if ((tag & 3) == kCopy) tags[tag] = {0xffff, 0, length};
  }
  return tags;
}();

/// Reads all its bytes before it writes any.
template <size_t Bytes = kShort>
void copy_short(uint8_t* to, const uint8_t* from) {
  std::array<uint8_t, Bytes> bytes;
  std::memcpy(bytes.data(), from, Bytes);
  std::memcpy(to, bytes.data(), Bytes);
}

class Decoder {
 public:
  explicit Decoder(std::span<const std::byte> block)
      : in_(reinterpret_cast<const uint8_t*>(block.data())), in_end_(in_ + block.size()) {}

  std::optional<int64_t> read_size() {
    int64_t size = 0;
    for (int shift = 0; shift < 35 && in_ < in_end_; shift += 7) {
      const uint8_t byte = *in_++;
      size |= int64_t{byte & 0x7f} << shift;
      constexpr int64_t kMaxGrowth = 22;  // At best, three bytes expand to 64.
      if (byte < 0x80)
        return size <= (in_end_ - in_) * kMaxGrowth ? std::optional(size) : std::nullopt;
    }
    return std::nullopt;
  }

  bool run(std::byte* out, int64_t size, int64_t wanted) {
    out_ = out_begin_ = reinterpret_cast<uint8_t*>(out);
    out_end_ = out_ + size;
    wanted_end_ = out_ + std::min(size, wanted);
    while (true) {
      take_short_elements();
      if (in_ == in_end_) return out_ == out_end_;
      if (wanted < size && out_ >= wanted_end_) return true;
      if (!take_any_element()) return false;
    }
  }

 private:
  /// The fast path. It decodes the usual pattern, a short copy that may follow a short literal,
  /// with moves of a fixed size. It stops at any other element, and well before the end of the
  /// input or the output.
  void take_short_elements() {
    constexpr ptrdiff_t kMargin = 3 * kShort;
    if (in_end_ - in_ <= kMargin || wanted_end_ - out_ <= kMargin) return;
    const uint8_t* const in_stop = in_end_ - kMargin;
    const uint8_t* const out_stop = wanted_end_ - kMargin;
    const uint8_t* const out_begin = out_begin_;
    const uint8_t* in = in_;
    uint8_t* out = out_;
    while (in < in_stop && out < out_stop) {
      size_t code = *in;
      if ((code & 3) == kLiteral) {
        const size_t length = (code >> 2) + 1;
        if (length > kShort) break;
        copy_short(out, in + 1);
        out += length;
        in += length + 1;
        code = *in;
      }
      const Tag tag = kTags[code];
      uint16_t following = 0;
      std::memcpy(&following, in + 1, sizeof following);
      const size_t offset = (following & tag.offset_mask) | tag.offset_high;
      if (offset < tag.length || offset > static_cast<size_t>(out - out_begin)) break;
      // A narrow move is less likely to wait for the stores just before it.
      if (tag.length <= kShort / 2) {
        copy_short<kShort / 2>(out, out - offset);
      } else if (tag.length <= kShort) {
        copy_short(out, out - offset);
      } else {
        break;
      }
      out += tag.length;
      in += 1 + (code & 3);
    }
    in_ = in;
    out_ = out;
  }

  /// Reads a little-endian number of `bytes` bytes. Returns false if the block ends first.
  bool read_number(ptrdiff_t bytes, size_t& number) {
    if (in_end_ - in_ < bytes) return false;
    number = 0;
    for (ptrdiff_t i = 0; i < bytes; ++i) number |= size_t{*in_++} << (8 * i);
    return true;
  }

  bool take_any_element() {
    const unsigned code = *in_++;
    const unsigned kind = code & 3;
    const auto room = static_cast<size_t>(out_end_ - out_);
    size_t length = code >> 2;
    if (kind == kLiteral) {
      constexpr size_t kLengthFollows = 60;
      if (length >= kLengthFollows && !read_number(length - kLengthFollows + 1, length))
        return false;
      ++length;
      if (length > room || length > static_cast<size_t>(in_end_ - in_)) return false;
      out_ = std::copy_n(in_, length, out_);
      in_ += length;
      return true;
    }
    size_t offset = 0;
    if (!read_number(kind == kCopyFar ? 4 : kind, offset)) return false;
    offset |= kTags[code].offset_high;
    length = kind == kCopyNear ? kTags[code].length : length + 1;
    if (offset == 0 || offset > static_cast<size_t>(out_ - out_begin_) || length > room)
      return false;
    repeat(offset, length);
    return true;
  }

  /// A copy that overlaps its source repeats it. Each move doubles the length that the next can
  /// copy.
  void repeat(size_t offset, size_t length) {
    uint8_t* const end = out_ + length;
    const uint8_t* from = out_ - offset;
    uint8_t* to = out_;
    for (; to < end && static_cast<size_t>(to - from) < kShort; to += to - from)
      copy_short(to, from);
    for (; to < end; to += kShort, from += kShort) copy_short(to, from);
    out_ = end;
  }

  const uint8_t* in_;
  const uint8_t* in_end_;
  uint8_t* out_begin_ = nullptr;
  uint8_t* out_ = nullptr;
  uint8_t* out_end_ = nullptr;
  uint8_t* wanted_end_ = nullptr;
};

}  // namespace

std::optional<int64_t> content_bytes(std::span<const std::byte> block) {
  return Decoder(block).read_size();
}

bool decompress(std::span<const std::byte> block, std::byte* out) {
  return decompress_start(block, std::numeric_limits<int64_t>::max(), out);
}

bool decompress_start(std::span<const std::byte> block, int64_t bytes, std::byte* out) {
  Decoder decoder(block);
  const auto size = decoder.read_size();
  return size && decoder.run(out, *size, bytes);
}

}  // namespace headrace::formats::snappy
