#include <algorithm>
#include <cmath>

#include "image/picture.h"

namespace headrace::image {
namespace {

using Levels = std::vector<uint8_t>;

double filter(double distance, Interpolation interpolation) {
  const double x = std::abs(distance);
  if (interpolation == Interpolation::kBilinear) return std::max(1 - x, 0.0);
  if (x < 1) return (1.5 * x * x * x) - (2.5 * x * x) + 1;
  return x < 2 ? (-0.5 * x * x * x) + (2.5 * x * x) - (4 * x) + 2 : 0;
}

/// Antialiased resizing of each row by its definition. The result is transposed.
std::vector<double> resize_rows(const std::vector<double>& in, size_t width, size_t target,
                                Interpolation interpolation) {
  const size_t height = in.size() / width;
  const double scale = static_cast<double>(width) / static_cast<double>(target);
  std::vector<double> out;
  for (size_t x = 0; x < target; ++x) {
    const double center = ((static_cast<double>(x) + 0.5) * scale) - 0.5;
    for (size_t y = 0; y < height; ++y) {
      double sum = 0;
      double total = 0;
      for (size_t i = 0; i < width; ++i) {
        const double weight =
            filter((static_cast<double>(i) - center) / std::max(scale, 1.0), interpolation);
        sum += weight * in[(y * width) + i];
        total += weight;
      }
      out.push_back(sum / total);
    }
  }
  return out;
}

TEST(Resize, BlendsWithinOneLevelOfTheDefinition) {
  const std::vector<std::pair<Size, Size>> cases = {
      {{50, 70}, {33, 41}}, {{20, 9}, {45, 64}},  {{90, 30}, {7, 30}}, {{1, 1}, {5, 5}},
      {{2, 3}, {40, 1}},    {{128, 128}, {2, 2}}, {{3, 9000}, {2, 3}}, {{9000, 3}, {1, 5}}};
  for (const auto interpolation : {Interpolation::kBilinear, Interpolation::kBicubic}) {
    for (const auto& [from, to] : cases) {
      const Picture picture = Picture::noise(from, 1);
      std::vector<double> exact(picture.levels.begin(), picture.levels.end());
      exact = resize_rows(exact, from.width, to.width, interpolation);
      exact = resize_rows(exact, from.height, to.height, interpolation);
      const auto result =
          transform({Resize{.size = to, .interpolation = interpolation}}, picture.view());
      ASSERT_EQ(result.size, to);
      for (size_t i = 0; i < exact.size(); ++i) {
        ASSERT_NEAR(result.values[i], std::clamp(exact[i], 0.0, 255.0), 1.0) << from.width;
      }
    }
  }
}

TEST(Resize, KeepsAFlatPictureFlat) {
  for (const int level : {0, 1, 77, 128, 254, 255}) {
    const Picture flat{{200, 300}, 1, Levels(60'000, static_cast<uint8_t>(level))};
    for (const int side : {1, 5, 31, 224, 500}) {
      for (const auto interpolation : {Interpolation::kBilinear, Interpolation::kBicubic}) {
        const Resize resize{.size = Size{side, side}, .interpolation = interpolation};
        ASSERT_THAT(transform({resize}, flat.view()).values, testing::Each(level)) << side;
      }
    }
  }
}

TEST(Resize, NearestModesPickAsTorchDoes) {
  const Picture ramp{{1, 5}, 1, {0, 1, 2, 3, 4}};
  const auto pick = [&](int width, Interpolation interpolation) {
    return transform({Resize{.size = Size{1, width}, .interpolation = interpolation}}, ramp.view())
        .values;
  };
  EXPECT_EQ(pick(3, Interpolation::kNearest), (Levels{0, 1, 3}));
  EXPECT_EQ(pick(3, Interpolation::kNearestExact), (Levels{0, 2, 4}));
  EXPECT_EQ(pick(7, Interpolation::kNearest), (Levels{0, 0, 1, 2, 2, 3, 4}));
  EXPECT_EQ(pick(7, Interpolation::kNearestExact), (Levels{0, 1, 1, 2, 3, 3, 4}));
}

}  // namespace
}  // namespace headrace::image
