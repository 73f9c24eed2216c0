#include <hwy/targets.h>

#include <cstdlib>

#include "generate/photo_image.h"
#include "image/boxes.h"
#include "image/every_step.h"
#include "image/picture.h"

namespace headrace::image {
namespace {

Size any_size(Random& random) {
  return {1 + static_cast<int>(random.below(45)), 1 + static_cast<int>(random.below(45))};
}

Plan plan_of(const std::vector<Step>& steps, Size input, uint64_t key) {
  Plan plan;
  Pipeline(steps).make_plan(input, Random(key), Random(key), plan);
  return plan;
}

std::vector<uint8_t> rendered(const Plan& plan, const Input& input, const LoadOptions& options,
                              int channels) {
  Processor processor;
  processor.load(input, options, [&](Size) { return std::span(&plan, 1); });
  std::vector<uint8_t> planes(area(plan.size()) * channels);
  processor.render(plan, {reinterpret_cast<std::byte*>(planes.data())});
  return planes;
}

TEST(Recipe, GivesTheSameBitsOnEveryInstructionSet) {
  const auto results = [] {
    std::vector<Result<uint8_t>> narrow;
    std::vector<Result<uint16_t>> wide;
    for (uint64_t key = 0; key < 300; ++key) {
      Random random(key);
      const std::vector<Step> steps = any_recipe(random);
      const Size size = any_size(random);
      const Picture picture = Picture::noise(size, key % 4 == 0 ? 1 : 3);
      narrow.push_back(transform(steps, picture.view(), key));
      const Picture pairs = Picture::noise(size, 2);
      wide.push_back(
          transform<uint16_t>(steps, View::planar(pairs.levels.data(), size, 1, 2), key));
    }
    return std::pair(narrow, wide);
  };
  const auto expected = results();
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    EXPECT_TRUE(results() == expected) << hwy::TargetName(target);
    hwy::SetSupportedTargetsForTest(0);
  }
}

TEST(Recipe, HasTheSizeThatItStates) {
  int stated = 0;
  for (uint64_t key = 0; key < 1000; ++key) {
    Random random(key);
    const std::vector<Step> steps = any_recipe(random);
    const Size input = any_size(random);
    for (const auto given : {std::optional(input), std::optional<Size>()}) {
      const std::optional<Size> size = Pipeline(steps).output_size(given);
      if (!size) continue;
      ++stated;
      ASSERT_EQ(*size, plan_of(steps, input, key).size()) << key;
    }
  }
  EXPECT_GT(stated, 500);
}

TEST(Recipe, MovesABoxToWhereItsMaskGoes) {
  using enum Interpolation;
  const std::vector<Step> moves = {RandomResizedCrop{{70, 90}, {0.5, 1}},
                                   RandomHorizontalFlip{},
                                   RandomVerticalFlip{},
                                   Pad{{3, -2, 5, 7}},
                                   ScaleJitter{{100, 100}, {0.8, 1.2}},
                                   RandomCrop{{70, 70}, {}, true}};
  const std::vector<Step> warps = {
      RandomRotation{{-180, 180}, kBilinear, true},
      RandomAffine{{-20, 20}, {0.1, 0.1}, {0.9, 1.1}, {-9, 9}, {-9, 9}}};
  constexpr Size kSize{80, 100};
  constexpr Box kBox = {35, 30, 60, 50};
  Picture mask{kSize, 1, std::vector<uint8_t>(area(kSize))};
  for (int y = 30; y < 50; ++y) std::fill_n(&mask.levels[(y * kSize.width) + 35], 25, 7);
  for (uint64_t key = 0; key < 200; ++key) {
    Random random(key);
    // A crop after a warp could cut off a corner of the box that the mask does not fill.
    const std::vector<Step> steps = {moves[random.below(moves.size())], moves[1 + random.below(4)],
                                     warps[key % 2]};
    const Plan plan = plan_of(steps, kSize, key);
    Plan of_mask;
    of_mask.follow_as_mask(plan, DType::kUInt8);
    const std::vector<uint8_t> levels = rendered(of_mask, mask.view(), {std::nullopt}, 1);
    Box around = {1e9, 1e9, 0, 0};
    for (size_t i = 0; i < levels.size(); ++i) {
      if (levels[i] == 0) continue;
      ASSERT_EQ(levels[i], 7);
      const auto [row, column] = std::div(static_cast<int>(i), plan.size().width);
      const auto x = static_cast<float>(column);
      const auto y = static_cast<float>(row);
      around = {std::min(around[0], x), std::min(around[1], y), std::max(around[2], x + 1),
                std::max(around[3], y + 1)};
    }
    ASSERT_THAT(follow_box(plan, kBox, BoxFormat::kXyxy, BoxFormat::kXyxy).value(),
                testing::Pointwise(testing::FloatNear(2), around))
        << key;
  }
}

TEST(Recipe, ViewsOfOneDecodeEqualSeparateDecodes) {
  const File file = generate::synthetic_photo(0, 200, Random(3));
  const Size size = decode_whole(file).size;
  for (uint64_t key = 0; key < 20; ++key) {
    std::vector<Plan> plans;
    plans.reserve(3);
    for (uint64_t view = 0; view < 3; ++view)
      plans.push_back(plan_of({RandomResizedCrop{{24, 24}, {0.05, 0.3}}, RandAugment{}}, size,
                              make_key(key, view)));
    Processor processor;
    processor.load(file, {}, [&](Size) { return std::span<const Plan>(plans); });
    for (const size_t view : {key % 3, (key + 1) % 3}) {
      std::vector<uint8_t> planes(3 * 24 * 24);
      processor.render(plans[view], {reinterpret_cast<std::byte*>(planes.data())});
      ASSERT_EQ(planes, rendered(plans[view], file, {}, 3));
    }
  }
}

TEST(Recipe, ADraftIsReducedAsFarAsTheFirstResizeAllows) {
  const auto shrink = [](const std::vector<Step>& steps) {
    return plan_of(steps, {3000, 4000}, 0).allowed_shrink(8);
  };
  EXPECT_EQ(shrink({Resize{.shorter_side = 256}, CenterCrop{{224, 224}}}), 8);
  EXPECT_EQ(shrink({Resize{Size{376, 100}}}), 4);
  EXPECT_EQ(shrink({CenterCrop{{448, 900}}, RandomHorizontalFlip{1}, Resize{Size{224, 224}}}), 2);
  EXPECT_EQ(shrink({CenterCrop{{447, 900}}, Resize{Size{224, 224}}}), 1);
  EXPECT_EQ(shrink({CenterCrop{{224, 224}}}), 1);
  EXPECT_EQ(shrink({GaussianBlur{{9, 9}}, Resize{Size{224, 224}}}), 1);
  EXPECT_EQ(shrink({Resize{.size = Size{224, 224}, .interpolation = Interpolation::kNearest}}), 1);
}

/// Adds up the numbers that a step drew, each with a weight of its own.
double checksum(const Plan& plan) {
  std::vector<double> numbers;
  const auto add = [&](auto... more) { (numbers.push_back(static_cast<double>(more)), ...); };
  const Overloaded gather{
      [&](const Crop& crop) {
        add(crop.rect.top, crop.rect.left, crop.rect.size.height, crop.rect.size.width);
      },
      [&](const Scale& scale) { add(scale.size.height, scale.size.width); },
      [&](const Flip& flip) { add(flip.vertical ? 2 : 1); },
      [&](const Warp& warp) { add(warp.to_input.x[1], warp.to_input.x[2], warp.to_input.y[2]); },
      [&](const Adjust& adjust) { add(adjust.kind, adjust.amount); },
      [&](const Sharpen& sharpen) { add(sharpen.factor); },
      [&](const Blur& blur) { add(blur.sigma); },
      [&](const Erase& erase) {
        add(erase.rect.top, erase.rect.left, area(erase.rect.size), *erase.noise_key % 100);
      },
      [](const SanitizeBoundingBoxes& /*limits*/) {}};
  for (const Operation& operation : plan.operations()) std::visit(gather, operation);
  double sum = 0;
  for (size_t i = 0; i < numbers.size(); ++i) sum += static_cast<double>(i + 1) * numbers[i];
  return sum;
}

// If these change, a run that resumes from a stored cursor sees other augmentations.
TEST(Recipe, DrawsAreGolden) {
  std::vector<double> sums;
  for (const Step& step : one_of_each_step()) {
    double& sum = sums.emplace_back();
    for (uint64_t key = 0; key < 50; ++key)
      sum += checksum(plan_of({step}, {37, 50}, key)) * static_cast<double>(key + 1) / 50;
  }
  const std::vector<double> golden = {1683,     4488,      4396.020, 11072.420, 21.020,    42.040,
                                      8695.500, 978.103,   84.080,   30.061,    4330.120,  2980.621,
                                      339.919,  11189.752, 570.308,  1202.485,  26596.060, 2202.060,
                                      1623,     0,         2459.340, 2267.879,  0,         0};
  EXPECT_THAT(sums, testing::Pointwise(testing::DoubleNear(0.01), golden));
}

}  // namespace
}  // namespace headrace::image
