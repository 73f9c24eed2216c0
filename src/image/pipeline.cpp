#include "image/pipeline.h"

#include <algorithm>
#include <tuple>

#include "core/fail.h"
#include "image/codec/decode.h"
#include "image/codec/exif.h"
#include "image/codec/orientation.h"
#include "image/geometry.h"
#include "image/kernel/renderer.h"

namespace headrace::image {
namespace {

struct Workspace {
  Plan plan;
  Renderer renderer;
  Scratch decoded;
  Scratch upright;
  Scratch levels;
};

Workspace& this_threads_workspace() {
  thread_local Workspace workspace;
  return workspace;
}

template <typename E>
void check_input(Size size) {
  if (std::min(size.height, size.width) < 1 || std::max(size.height, size.width) > kMaxSide) {
    fail<E>("an image's height and width must be from 1 to {}, got ({}, {})", kMaxSide, size.height,
            size.width);
  }
}

}  // namespace

Pipeline::Pipeline(const std::vector<Step>& steps, bool exif_orientation)
    : exif_orientation_(exif_orientation) {
  for (const Step& step : steps) steps_.emplace_back(step, values_);
  normalization_ = values_.normalization();
  if (normalization_) format_.dtype = DType::kFloat32;
  // This throws if a crop is larger than the result of the steps before it.
  std::ignore = output_size(std::nullopt);
}

bool Pipeline::random() const {
  return std::ranges::any_of(steps_, &AnyStepOp::random);
}

std::optional<Size> Pipeline::output_size(std::optional<Size> input) const {
  if (input) check_input<ArgumentError>(*input);
  std::optional<Size> size = input;
  Plan plan;
  Random any(0);  // No size depends on a draw.
  for (const AnyStepOp& step : steps_) {
    if (!size) {
      size = step.fixed_size();
      continue;
    }
    plan.start(*size);
    try {
      step.add_to(plan, any);
    } catch (const DataError& error) {
      // Every image has this size here, so the arguments are at fault and not one row.
      throw ArgumentError(error.what());
    }
    size = plan.size();
  }
  return size;
}

void Pipeline::check_channels(int channels) const {
  if (channels != 1 && channels != 3) {
    fail<ArgumentError>("images must have 1 or 3 channels, got {}", channels);
  }
  if (channels == 1 && values_.needs_three_channels()) {
    fail<ArgumentError>(
        "Normalize has values for 3 channels, but the images have 1; give one mean and one std");
  }
}

void Pipeline::run(std::span<const std::byte> encoded, Random random,
                   const Allocate& allocate) const {
  Workspace& work = this_threads_workspace();
  const Orientation orientation(exif_orientation_ ? read_orientation(encoded) : 1);
  const auto choose_region = [&](Size stored, int /*max_shrink*/) {
    make_plan(orientation.upright_size(stored), random, work.plan);
    return Region{orientation.stored_region(work.renderer.prepare(work.plan.passes()), stored)};
  };
  const View region = orientation.apply(
      decode(encoded, Samples::kRgb, std::cref(choose_region), work.decoded).view, work.upright);
  finish(region, allocate);
}

void Pipeline::run(const Pixels& pixels, Random random, const Allocate& allocate) const {
  check_channels(pixels.channels);
  check_input<DataError>(pixels.size);
  const View whole =
      pixels.planar || pixels.channels == 1
          ? View::planar(pixels.data, pixels.size, pixels.channels)
          : View::interleaved(pixels.data, pixels.size, ptrdiff_t{pixels.size.width} * 3);
  Workspace& work = this_threads_workspace();
  make_plan(pixels.size, random, work.plan);
  const View region = whole.crop(work.renderer.prepare(work.plan.passes()));
  finish(region, allocate);
}

void Pipeline::make_plan(Size input, Random random, Plan& plan) const {
  plan.start(input);
  for (const AnyStepOp& step : steps_) step.add_to(plan, random);
}

void Pipeline::finish(const View& region, const Allocate& allocate) const {
  Workspace& work = this_threads_workspace();
  const Size size = work.plan.size();
  std::byte* const out = allocate(size);
  const Normalization values = normalization();
  if (!format_.channels_last && size_of(format_.dtype) != 2) {
    work.renderer.render(region, {out, format_.dtype == DType::kFloat32 ? &values : nullptr});
    return;
  }
  uint8_t* const levels = work.levels.take(region.channels * area(size));
  work.renderer.render(region, {reinterpret_cast<std::byte*>(levels)});
  write_in_format(levels, region.channels, area(size), format_, values, out);
}

}  // namespace headrace::image
