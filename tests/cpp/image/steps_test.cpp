#include <gtest/gtest.h>

#include <set>
#include <vector>

#include "image/every_step.h"
#include "image/passes.h"
#include "image/step_op.h"
#include "image/steps/random_resized_crop.h"

namespace headrace::image {
namespace {

/// The last pass of a plan that holds this one step.
Pass planned(const Step& step, Size input, Random& random) {
  StepContext context;
  Plan plan;
  plan.start(input);
  StepList({&step, 1}, context).add_to(plan, random);
  Passes passes;
  passes.start(input);
  passes.fold(plan.operations());
  return passes.passes().back();
}

Size resized_size(const Resize& step, Size input) {
  Random unused(0);
  return planned(step, input, unused).window.size;
}

Rect center_crop(const CenterCrop& step, Size input) {
  Random unused(0);
  return planned(step, input, unused).window;
}

Rect draw_crop(const RandomResizedCrop& step, Size input, Random& random) {
  StepContext context;
  return StepOp<RandomResizedCrop>(step, context).draw_crop(input, random);
}

TEST(Steps, AreAllInTheTestsList) {
  std::set<size_t> listed;
  for (const Step& step : one_of_each_step()) listed.insert(step.index());
  EXPECT_EQ(listed.size(), std::variant_size_v<Step>);
}

TEST(Steps, AreRandomExactlyIfTheyDraw) {
  for (const Step& step : one_of_each_step()) {
    Random random(0);
    planned(step, {20, 30}, random);
    StepContext context;
    EXPECT_EQ(StepList({&step, 1}, context).random(), random.bits() != Random(0).bits())
        << step.index();
  }
}

TEST(Steps, ResizeRoundsTheLongerSideDown) {
  EXPECT_EQ(resized_size({.shorter_side = 256}, {375, 500}), (Size{256, 341}));
  EXPECT_EQ(resized_size({.shorter_side = 256}, {500, 333}), (Size{384, 256}));
  EXPECT_EQ(resized_size({.shorter_side = 256, .max_size = 300}, {375, 500}), (Size{225, 300}));
  EXPECT_EQ(resized_size({.shorter_side = 4, .max_size = 8}, {1, 500}), (Size{1, 8}));
  EXPECT_EQ(resized_size({.size = Size{3, 4}}, {375, 500}), (Size{3, 4}));
}

TEST(Steps, CenterCropRoundsHalvesToEvenAndPadsMoreAtTheEnd) {
  EXPECT_EQ(center_crop({{224, 224}}, {256, 341}), (Rect{16, 58, {224, 224}}));
  EXPECT_EQ(center_crop({{224, 224}}, {225, 343}), (Rect{0, 60, {224, 224}}));
  EXPECT_EQ(center_crop({{8, 8}}, {5, 7}), (Rect{-1, 0, {8, 8}}));
}

TEST(Steps, RandomCropReachesEveryPlaceInThePaddedImage) {
  const RandomCrop step{.size = {6, 4}, .padding = {1, 0, 2, 0}, .pad_if_needed = true};
  std::set<int> tops;
  std::set<int> lefts;
  Random random(0);
  for (int i = 0; i < 200; ++i) {
    const Rect rect = planned(step, {4, 5}, random).window;
    tops.insert(rect.top);
    lefts.insert(rect.left);
  }
  EXPECT_EQ(tops, (std::set{-2, -1, 0}));
  EXPECT_EQ(lefts, (std::set{-1, 0, 1, 2, 3}));
}

TEST(Steps, RandomResizedCropKeepsToItsRanges) {
  const RandomResizedCrop step{{224, 224}, {0.1, 0.4}, {0.5, 2}};
  Random random(0);
  double mean_share = 0;
  int wide = 0;
  for (int i = 0; i < 4000; ++i) {
    const Rect rect = draw_crop(step, {1000, 1000}, random);
    const double share = static_cast<double>(area(rect.size)) / 1e6;
    ASSERT_TRUE(rect.within({1000, 1000}));
    ASSERT_NEAR(share, 0.25, 0.151);
    ASSERT_NEAR(1.0 * rect.size.width / rect.size.height, 1.25, 0.76);
    mean_share += share / 4000;
    wide += rect.size.width > rect.size.height ? 1 : 0;
  }
  EXPECT_NEAR(mean_share, 0.25, 0.005);
  EXPECT_NEAR(wide, 2000, 120);
}

TEST(Steps, RandomResizedCropFallsBackToTheCentre) {
  const RandomResizedCrop step{{224, 224}, {2, 3}};
  Random random(0);
  EXPECT_EQ(draw_crop(step, {10, 500}, random), (Rect{0, 243, {10, 13}}));
  EXPECT_EQ(draw_crop(step, {500, 10}, random), (Rect{243, 0, {13, 10}}));
  EXPECT_EQ(draw_crop(step, {50, 60}, random), (Rect{0, 0, {50, 60}}));
}

// If these change, a run that resumes from a stored cursor sees other crops.
TEST(Steps, DrawsAreGolden) {
  struct Draws {
    Rect resized_crop;
    bool flip;
    Rect padded_crop;
  };
  const std::vector<Draws> by_key = {
      {{27, 111, {122, 160}}, true, {2, -2, {32, 32}}},
      {{61, 62, {313, 360}}, true, {2, 3, {32, 32}}},
      {{34, 102, {318, 367}}, true, {-1, 2, {32, 32}}},
      {{122, 22, {176, 197}}, true, {1, -3, {32, 32}}},
      {{93, 81, {267, 335}}, true, {1, 4, {32, 32}}},
  };
  for (size_t key = 0; key < by_key.size(); ++key) {
    Random random(key);
    EXPECT_EQ(draw_crop(RandomResizedCrop{{224, 224}}, {375, 500}, random),
              by_key[key].resized_crop);
    EXPECT_EQ(planned(RandomHorizontalFlip{}, {32, 32}, random).flip, by_key[key].flip);
    EXPECT_EQ(planned(RandomCrop{{32, 32}, {4, 4, 4, 4}}, {32, 32}, random).window,
              by_key[key].padded_crop);
  }
}

}  // namespace
}  // namespace headrace::image
