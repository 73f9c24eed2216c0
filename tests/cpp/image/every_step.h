#pragma once

#include <vector>

#include "core/random.h"
#include "headrace/image.h"

namespace headrace::image {

/// Each suits an image of any size, and the random ones nearly always change it.
inline std::vector<Step> one_of_each_step() {
  using enum Interpolation;
  return {
      Resize{.shorter_side = 18},
      CenterCrop{{18, 21}},
      RandomCrop{{17, 19}, {2, 2, 2, 2}, true},
      RandomResizedCrop{{23, 16}},
      RandomHorizontalFlip{0.9},
      RandomVerticalFlip{0.9},
      Pad{{1, 2, 3, 4}, {5, 6, 7}},
      ColorJitter{Range{0.5, 1.5}, Range{0.5, 1.5}, Range{0.5, 1.5}, Range{-0.5, 0.5}},
      RandomGrayscale{0.9},
      GaussianBlur{{9, 5}},
      RandomSolarize{100, 0.9},
      RandomRotation{{-180, 180}, kBilinear, true},
      RandomAffine{{-30, 30}, {0.1, 0.2}, {0.8, 1.3}, {-10, 10}, {-5, 5}, kBicubic, {9, 9, 9}},
      RandAugment{3, 15},
      TrivialAugmentWide{.interpolation = kBilinear},
      AutoAugment{},
      RandomErasing{.p = 0.9, .value = std::nullopt},
      ScaleJitter{{30, 40}, {0.5, 1.5}},
      RandomShortestSize{{12, 20}, 35},
      SanitizeBoundingBoxes{},
      RandomApply{{CenterCrop{{9, 9}}}, 0.9},
      RandomChoice{{{Pad{{1, 1, 1, 1}}}, {RandomVerticalFlip{1}, GaussianBlur{{3, 3}}}}, {1, 2}},
      ConvertBoundingBoxFormat{},
      Normalize{{0.4}, {0.2}}};
}

/// Some of those steps in any order, without `Normalize`.
inline std::vector<Step> any_recipe(Random& random) {
  const std::vector<Step> all = one_of_each_step();
  std::vector<Step> steps(1 + random.below(4));
  for (Step& step : steps) step = all[random.below(all.size() - 1)];
  return steps;
}

}  // namespace headrace::image
