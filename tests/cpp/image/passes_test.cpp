#include "image/passes.h"

#include <cstdlib>

#include "image/kernel/renderer.h"
#include "image/picture.h"

namespace headrace::image {
namespace {

Picture render(const Passes& plan, const Picture& input) {
  Renderer renderer;
  std::vector<uint8_t> planes(area(plan.size()) * input.channels);
  renderer.render(input.view().crop(renderer.prepare(plan.passes())),
                  {reinterpret_cast<std::byte*>(planes.data())});
  return Picture::of(View::planar(planes.data(), plan.size(), input.channels));
}

/// Adds any one operation that `random` picks.
void add_operation(Passes& plan, Random random, Interpolation interpolation) {
  const auto below = [&](int bound) { return static_cast<int>(random.below(bound)); };
  const Size size = plan.size();
  const Size other{1 + below(40), 1 + below(40)};
  switch (below(4)) {
    case 0:
      plan.flip(below(2) == 0);
      break;
    case 1:
      plan.resize(other, interpolation);
      break;
    case 2:
      plan.crop({size.height / 5, size.width / 3, {(size.height + 1) / 2, (size.width + 1) / 2}});
      break;
    default:
      plan.crop({below(20) - 10, below(20) - 10, other},
                {static_cast<PaddingMode>(below(4)), {10, 20, 30}});
  }
}

TEST(Passes, FoldedOperationsGiveWhatTheyGiveOneByOne) {
  for (int round = 0; round < 1000; ++round) {
    const auto interpolation = round % 2 == 0 ? Interpolation::kNearest : Interpolation::kBilinear;
    const Picture input = Picture::noise({23, 37}, round % 3 == 0 ? 1 : 3);
    Picture expected = input;
    Passes folded;
    folded.start(input.size);
    for (int i = 0; i < 5; ++i) {
      const Random random(make_key(round, i));
      add_operation(folded, random, interpolation);
      Passes single;
      single.start(expected.size);
      add_operation(single, random, interpolation);
      expected = render(single, expected);
    }
    const Picture actual = render(folded, input);
    ASSERT_EQ(actual.size, expected.size);
    // Mirrored weights may round the other way.
    const int tolerance = interpolation == Interpolation::kNearest ? 0 : 1;
    for (size_t i = 0; i < actual.levels.size(); ++i) {
      ASSERT_LE(std::abs(actual.levels[i] - expected.levels[i]), tolerance) << round;
    }
  }
}

TEST(Passes, TheTrainingTransformIsOnePassOverItsCrop) {
  const Rect crop{20, 30, {300, 350}};
  Passes plan;
  plan.start({375, 500});
  plan.crop(crop);
  plan.resize({224, 224}, Interpolation::kBilinear);
  plan.flip();
  EXPECT_EQ(plan.passes().size(), 1);
  EXPECT_EQ(Renderer().prepare(plan.passes()), crop);
}

TEST(Passes, TheValidationTransformIsOnePassOverTheCentre) {
  Passes plan;
  plan.start({512, 1024});
  plan.resize({256, 512}, Interpolation::kBilinear);
  plan.crop({16, 144, {224, 224}});
  EXPECT_EQ(plan.passes().size(), 1);
  EXPECT_EQ(Renderer().prepare(plan.passes()), (Rect{31, 287, {450, 450}}));
}

TEST(Passes, PadsAsNumPyDoes) {
  using Levels = std::vector<uint8_t>;
  const auto pad = [](PaddingMode mode, Size size, Rect rect) {
    Passes plan;
    plan.start(size);
    plan.crop(rect, {mode, {9, 9, 9}});
    return render(plan, {size, 1, {1, 2, 3}}).levels;
  };
  for (const auto& [size, rect] :
       {std::pair{Size{1, 3}, Rect{0, -4, {1, 9}}}, std::pair{Size{3, 1}, Rect{-4, 0, {9, 1}}}}) {
    EXPECT_EQ(pad(PaddingMode::kConstant, size, rect), (Levels{9, 9, 9, 9, 1, 2, 3, 9, 9}));
    EXPECT_EQ(pad(PaddingMode::kEdge, size, rect), (Levels{1, 1, 1, 1, 1, 2, 3, 3, 3}));
    EXPECT_EQ(pad(PaddingMode::kReflect, size, rect), (Levels{1, 2, 3, 2, 1, 2, 3, 2, 1}));
    EXPECT_EQ(pad(PaddingMode::kSymmetric, size, rect), (Levels{3, 3, 2, 1, 1, 2, 3, 3, 2}));
  }
}

}  // namespace
}  // namespace headrace::image
