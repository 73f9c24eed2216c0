#include "formats/values/pillow_pixels.h"
#include "core/arithmetic.h"

#include <algorithm>
#include <array>

namespace headrace::formats {
namespace {

using Rgb = std::array<uint8_t, 3>;

/// Returns zero for an unsupported mode. That includes "P", whose palette is not among the bytes.
int64_t pixel_bits(std::string_view mode) {
  if (mode == "1") return 1;
  if (mode == "L") return 8;
  if (mode == "LA" || mode == "I;16") return 16;
  if (mode == "RGB") return 24;
  return mode == "RGBA" || mode == "RGBX" || mode == "CMYK" || mode == "I" || mode == "F" ? 32 : 0;
}

Rgb grey(double level) {
  const auto clipped = static_cast<uint8_t>(level > 0 ? std::min(level, 255.0) : 0);
  return {clipped, clipped, clipped};
}

Rgb from_cmyk(const std::byte* pixel) {
  const int white = 255 - static_cast<int>(pixel[3]);
  Rgb rgb{};
  for (size_t i = 0; i < 3; ++i) {
    rgb[i] = static_cast<uint8_t>(white - (((static_cast<int>(pixel[i]) * white) + 127) / 255));
  }
  return rgb;
}

}  // namespace

bool PillowPixels::readable() const {
  constexpr int64_t kMaxSide = int64_t{1} << 24;
  const int64_t bits = pixel_bits(mode);
  return bits > 0 && std::min(width, height) > 0 && std::max(width, height) < kMaxSide &&
         height * divide_up(width * bits, 8) == std::ssize(bytes);
}

void PillowPixels::to_rgb(std::byte* out) const {
  const int64_t bits = pixel_bits(mode);
  const auto convert = [&](const auto& colour) {
    for (int64_t y = 0; y < height; ++y) {
      const std::byte* const row = bytes.data() + (y * divide_up(width * bits, 8));
      for (int64_t x = 0; x < width; ++x, out += 3) {
        const Rgb rgb = colour(row + (x * bits / 8), x);
        std::memcpy(out, rgb.data(), 3);
      }
    }
  };
  const auto convert_levels = [&]<typename T>(T /*type*/) {
    convert([](const std::byte* pixel, int64_t /*x*/) { return grey(load_unaligned<T>(pixel)); });
  };
  if (mode == "RGB") {
    std::ranges::copy(bytes, out);
  } else if (mode.starts_with("RGB")) {
    convert([](const std::byte* pixel, int64_t /*x*/) { return load_unaligned<Rgb>(pixel); });
  } else if (mode == "CMYK") {
    convert([](const std::byte* pixel, int64_t /*x*/) { return from_cmyk(pixel); });
  } else if (mode == "1") {
    convert([](const std::byte* pixel, int64_t x) {
      return grey(255 * ((static_cast<int>(*pixel) >> (7 - (x % 8))) & 1));
    });
  } else if (mode == "I;16") {
    convert_levels(uint16_t{});
  } else if (mode == "I") {
    convert_levels(int32_t{});
  } else if (mode == "F") {
    convert_levels(float{});
  } else {
    convert_levels(uint8_t{});
  }
}

}  // namespace headrace::formats
