#pragma once

#include <array>
#include <span>

#include "headrace/image.h"
#include "image/augmentation_space.h"

namespace headrace::image {

inline constexpr int kPolicyBins = 10;

struct PolicyEntry {
  Augmentation augmentation = Augmentation::kIdentity;
  double p = 0;
  int bin = 0;
};

using SubPolicy = std::array<PolicyEntry, 2>;

/// The policies that Cubuk et al. published in "AutoAugment: Learning Augmentation Strategies from
/// Data" (2019).
std::span<const SubPolicy> learned_policy(AutoAugmentPolicy policy);

}  // namespace headrace::image
