#include "generate/photo_image.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/fail.h"
#include "image/codec/jpeg_encode.h"

namespace headrace::generate {
namespace {

using Colour = std::array<float, 3>;

float draw(Random& random, double low, double high) {
  return static_cast<float>(random.uniform(low, high));
}

Colour draw_colour(Random& random, double low, double high) {
  return {draw(random, low, high), draw(random, low, high), draw(random, low, high)};
}

/// Draws a size in the aspect ratios of common cameras, mostly landscape.
image::Size draw_size(int longer_side, Random& random) {
  constexpr std::array kShapes = {0.75, 0.75, 0.75, 0.667, 0.667, 0.8, 0.5625, 1.0};
  const double shape = kShapes[random.below(kShapes.size())];
  const int shorter_side = std::max(static_cast<int>(longer_side * shape), 1);
  return random.below(4) == 0 ? image::Size{longer_side, shorter_side}
                              : image::Size{shorter_side, longer_side};
}

/// A plane wave, as sines and cosines along each axis, so that a pixel costs two products.
class Wave {
 public:
  Wave(image::Size size, double cycles, double angle, double phase) {
    const double rate = 2 * std::numbers::pi * cycles / std::max(size.height, size.width);
    for (int x = 0; x < size.width; ++x) across_.push_back(sin_cos(rate * std::cos(angle) * x));
    for (int y = 0; y < size.height; ++y)
      down_.push_back(sin_cos((rate * std::sin(angle) * y) + phase));
  }

  [[nodiscard]] float at(int y, int x) const {
    return (across_[x].sine * down_[y].cosine) + (across_[x].cosine * down_[y].sine);
  }

 private:
  struct SinCos {
    float sine;
    float cosine;
  };

  static SinCos sin_cos(double angle) {
    return {static_cast<float>(std::sin(angle)), static_cast<float>(std::cos(angle))};
  }

  std::vector<SinCos> across_;
  std::vector<SinCos> down_;
};

Wave draw_wave(image::Size size, double cycles, double angle, Random& random) {
  return {size, cycles, angle, random.uniform(0, 2 * std::numbers::pi)};
}

}  // namespace

std::vector<std::byte> synthetic_photo(int label, int longer_side, Random random) {
  constexpr int kMaxSide = 10'000;
  if (longer_side < 1 || longer_side > kMaxSide) {
    fail<ArgumentError>("a synthetic photo's longer side must be from 1 to {}, got {}", kMaxSide,
                        longer_side);
  }
  const image::Size size = draw_size(longer_side, random);

  // The label sets the background colour and the stripes, which both survive a crop and a flip.
  Random look(make_key(label));
  const Colour ground = draw_colour(look, 60, 195);
  const Colour stripe_colour = draw_colour(look, -45, 45);
  const double stripe_cycles = look.uniform(4, 20);
  const Wave stripes = draw_wave(size, stripe_cycles, look.uniform(0, std::numbers::pi), random);

  // The rest differs in each picture: the lighting, and patches of grain that give the file its
  // size.
  const Colour light_colour = draw_colour(random, 10, 40);
  const Wave light = draw_wave(size, 1, random.uniform(0, std::numbers::pi), random);
  const Wave patches = draw_wave(size, 2.5, random.uniform(0, std::numbers::pi), random);
  const float grain = draw(random, 7, 28) / 128;

  std::vector<uint8_t> rgb(size_t{3} * size.height * size.width);
  uint8_t* out = rgb.data();
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) {
      const uint64_t bits = random.bits();
      const auto noise = [bits](int byte) {
        return static_cast<float>(static_cast<int8_t>(bits >> (8 * byte)));
      };
      const float strength = grain * (1 + (0.9F * patches.at(y, x)));
      const float stripe = stripes.at(y, x);
      const float brightness = light.at(y, x);
      for (int c = 0; c < 3; ++c) {
        const float level = ground[c] + (stripe * stripe_colour[c]) +
                            (brightness * light_colour[c]) +
                            (strength * (noise(3) + (0.4F * noise(c))));
        *out++ = static_cast<uint8_t>(std::clamp(static_cast<int>(level), 0, 255));
      }
    }
  }
  // Like ImageNet's, most files keep their chroma at full resolution.
  return image::encode_jpeg(rgb.data(), size, 92, random.below(5) == 0);
}

}  // namespace headrace::generate
