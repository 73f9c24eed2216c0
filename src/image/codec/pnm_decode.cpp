// No library that we could use gives Pillow's results. libjpeg-turbo and libnetpbm read only from
// a FILE, and the latter keeps its error handler in a global. stb_image reads neither PBM nor the
// text forms, and does not scale by the file's largest value.

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "image/codec/codecs.h"

namespace headrace::image {
namespace {

/// Reads the numbers and bytes of a PBM, PGM or PPM file in order.
class PnmScanner {
 public:
  explicit PnmScanner(std::span<const uint8_t> rest) : rest_(rest) {}

  /// Skips white space and comments, and reads a decimal number of up to `max_digits` digits.
  int64_t number(int max_digits = 10) {
    while (!rest_.empty() && (is_space(rest_[0]) || rest_[0] == '#')) skip_separator();
    require(1);
    int64_t value = 0;
    int digits = 0;
    for (; digits < max_digits && !rest_.empty() && is_digit(rest_[0]); ++digits) {
      value = (value * 10) + (bytes(1)[0] - '0');
    }
    // The bits of a PBM file need nothing between them.
    const bool ends = max_digits == 1 || rest_.empty() || is_space(rest_[0]) || rest_[0] == '#';
    if (digits == 0 || !ends) fail<DataError>("the PNM image is damaged: expected a number");
    return value;
  }

  /// Skips one byte of white space, or a comment with the end of its line.
  void skip_separator() {
    if (bytes(1)[0] != '#') return;
    for (uint8_t c = 0; c != '\n' && c != '\r';) c = bytes(1)[0];
  }

  const uint8_t* bytes(size_t count) {
    require(count);
    return std::exchange(rest_, rest_.subspan(count)).data();
  }

  void require(size_t bytes) const {
    if (bytes > rest_.size()) fail<DataError>("the PNM image is truncated");
  }

 private:
  static bool is_space(uint8_t c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
  static bool is_digit(uint8_t c) { return c >= '0' && c <= '9'; }

  std::span<const uint8_t> rest_;
};

/// The samples of a PGM or PPM file, which run from 0 to `largest`.
struct PnmSamples {
  bool text;
  int64_t count;
  int64_t largest;

  /// Stretches them over the range of `Sample`, with Pillow's rounding.
  template <typename Sample>
  const uint8_t* read_as(PnmScanner& scanner, Scratch& scratch) const {
    constexpr double kWhite = std::numeric_limits<Sample>::max();
    const bool wide = largest > UINT8_MAX;
    const uint8_t* const stored = text ? nullptr : scanner.bytes(wide ? 2 * count : count);
    if (!text && largest == UINT8_MAX) return stored;

    std::vector<Sample> levels(largest + 1);
    for (int64_t i = 0; i <= largest; ++i) {
      levels[i] = std::lrint(static_cast<double>(i) / static_cast<double>(largest) * kWhite);
    }
    if (text) scanner.require(count);
    auto* const out = reinterpret_cast<Sample*>(scratch.take(count * sizeof(Sample)));
    for (int64_t i = 0; i < count; ++i) {
      int64_t value = 0;
      if (text) {
        value = scanner.number();
        if (value > largest) fail<DataError>("the PNM image is damaged: a value is too large");
      } else {
        value = wide ? (stored[2 * i] << 8) | stored[(2 * i) + 1] : stored[i];
      }
      out[i] = levels[std::min(value, largest)];
    }
    return reinterpret_cast<const uint8_t*>(out);
  }
};

NativePixels read_pbm(PnmScanner& scanner, bool text, Size size, Rect region, Scratch& scratch) {
  Palette palette = Palette::grays(1, /*zero_is_white=*/true);
  if (!text) {
    const ptrdiff_t stride = (size.width + 7) / 8;
    return {{scanner.bytes(stride * size.height), size, 1, stride}, region, palette};
  }
  scanner.require(area(size));
  uint8_t* const bits = scratch.take(area(size));
  for (int64_t i = 0; i < area(size); ++i) {
    bits[i] = scanner.number(1);
    if (bits[i] > 1) fail<DataError>("the PNM image is damaged: a value is too large");
  }
  palette.bits = 8;
  return {View::planar(bits, size, 1), region, palette};
}

}  // namespace

NativePixels decode_pnm(std::span<const uint8_t> file, const DecodeRequest& request,
                        Scratch& scratch) {
  PnmScanner scanner(file);
  // P1 to P3 are PBM, PGM and PPM as text, and P4 to P6 are the same in binary.
  const int kind = scanner.bytes(2)[1] - '1';
  const bool text = kind < 3;
  const bool bilevel = kind % 3 == 0;
  const int channels = kind % 3 == 2 ? 3 : 1;
  const int64_t width = scanner.number();
  const int64_t height = scanner.number();
  const int64_t largest = bilevel ? 1 : scanner.number();
  if (largest < 1 || largest > UINT16_MAX) {
    fail<DataError>("the PNM image is damaged: it states {} as its largest value", largest);
  }
  scanner.skip_separator();
  const Rect region = request.choose(height, width).rect;
  const Size size{static_cast<int>(height), static_cast<int>(width)};
  if (bilevel) return read_pbm(scanner, text, size, region, scratch);

  // Pillow rounds deep colour to 8 bits here, whereas in other formats it takes the high byte.
  const bool wants_bytes = request.samples == Samples::kRgb || request.samples == Samples::kGray;
  const int bytes = largest > UINT8_MAX && (channels == 1 || !wants_bytes) ? 2 : 1;
  const PnmSamples samples{text, area(size) * channels, largest};
  const uint8_t* const data = bytes == 2 ? samples.read_as<uint16_t>(scanner, scratch)
                                         : samples.read_as<uint8_t>(scanner, scratch);
  const ptrdiff_t pixel_bytes = ptrdiff_t{channels} * bytes;
  return {{data, size, channels, width * pixel_bytes, pixel_bytes, bytes, bytes}, region};
}

}  // namespace headrace::image
