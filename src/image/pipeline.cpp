#include "image/pipeline.h"

#include <algorithm>
#include <tuple>

#include "core/fail.h"
#include "image/geometry.h"

namespace headrace::image {
namespace {

void check_input(Size size) {
  if (std::min(size.height, size.width) < 1 || std::max(size.height, size.width) > kMaxSide) {
    fail<DataError>("an image's height and width must be from 1 to {}, got ({}, {})", kMaxSide,
                    size.height, size.width);
  }
}

}  // namespace

Pipeline::Pipeline(std::span<const Step> steps, std::span<const Step> view_steps, int sample_bytes,
                   bool random_size)
    : context_{.values = ValueScale(sample_bytes), .random_size = random_size},
      steps_(steps, context_),
      view_steps_(view_steps, context_),
      normalization_(context_.values.normalization().value_or(Normalization{})) {
  // This throws if a crop is larger than the result of the steps before it.
  std::ignore = output_size(std::nullopt);
}

std::optional<Size> Pipeline::output_size(std::optional<Size> input) const {
  try {
    if (input) check_input(*input);
    return view_steps_.size_after(steps_.size_after(input));
  } catch (const DataError& error) {
    // Every image has the size that does not suit, so the arguments are at fault and not one row.
    throw ArgumentError(error.what());
  }
}

void Pipeline::check_channels(int channels) const {
  if (channels != 1 && channels != 3) {
    fail<ArgumentError>("images must have 1 or 3 channels, got {}", channels);
  }
  if (channels == 1 && context_.values.needs_three_channels()) {
    fail<ArgumentError>(
        "Normalize has values for 3 channels, but the images have 1; give one mean and one std{}",
        context_.values.white() > 255 ? "" : ", or pass mode='rgb'");
  }
}

void Pipeline::make_plan(Size input, Random random, Random view_random, Plan& plan) const {
  check_input(input);
  plan.start(input);
  steps_.add_to(plan, random);
  view_steps_.add_to(plan, view_random);
  plan.normalize_erasures(context_.values);
}

}  // namespace headrace::image
