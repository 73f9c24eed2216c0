#include "image/pipeline.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "core/fail.h"
#include "image/check_step.h"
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
  Scratch turned;
  Scratch levels;
};

Workspace& this_threads_workspace() {
  thread_local Workspace workspace;
  return workspace;
}

/// The Normalize steps so far: a value is `(grey level - offset) / unit`.
struct ValueScale {
  std::array<double, 3> offset = {0, 0, 0};
  std::array<double, 3> unit = {255, 255, 255};

  void add(const Normalize& step) {
    for (size_t c = 0; c < 3; ++c) {
      offset[c] += step.mean[c % step.mean.size()] * unit[c];
      unit[c] *= step.std[c % step.std.size()];
    }
  }

  [[nodiscard]] Normalization normalization() const {
    Normalization result;
    for (size_t c = 0; c < 3; ++c) {
      result.offset[c] = static_cast<float>(offset[c]);
      result.scale[c] = static_cast<float>(1 / unit[c]);
    }
    return result;
  }

  /// After Normalize, a fill is a normalised value. We normalise last, so we need its grey level.
  [[nodiscard]] Padding in_grey_levels(Padding padding) const {
    for (size_t c = 0; c < 3 && padding.mode == PaddingMode::kConstant; ++c) {
      const double level = std::round(offset[c] + (padding.fill[c] * unit[c]));
      if (level < 0 || level > 255) {
        fail<ArgumentError>(
            "a crop after Normalize pads with {}, which no pixel normalises to; put Normalize last",
            padding.fill[c]);
      }
      padding.fill[c] = static_cast<uint8_t>(level);
    }
    return padding;
  }
};

std::optional<Padding> padding_of(const Step& step) {
  if (std::holds_alternative<CenterCrop>(step)) return Padding{};
  const auto* crop = std::get_if<RandomCrop>(&step);
  if (crop == nullptr || (!crop->pad_if_needed && crop->padding == std::array{0, 0, 0, 0})) {
    return std::nullopt;
  }
  return Padding{crop->padding_mode, crop->fill};
}

/// The size that a step gives whatever its input, if there is one.
std::optional<Size> fixed_size(const Step& step) {
  return std::visit(
      [](const auto& alternative) -> std::optional<Size> {
        if constexpr (requires { alternative.size; }) {
          return alternative.size;
        } else {
          return std::nullopt;
        }
      },
      step);
}

/// Adds a step to a plan. An image that does not suit the step is a `Misfit`.
template <typename Misfit>
struct AddStep {
  Plan& plan;
  Random& random;
  const Padding& padding;

  void operator()(const Resize& step) const {
    const std::optional<Size> size = resized_size(step, plan.size());
    if (!size) {
      fail<Misfit>("Resize: an image {} wide and {} high would get too long; set max_size",
                   plan.size().width, plan.size().height);
    }
    plan.resize(*size, step.interpolation);
  }

  void operator()(const CenterCrop& step) const {
    plan.crop(center_crop(step, plan.size()), padding);
  }

  void operator()(const RandomCrop& step) const {
    const std::optional<Rect> rect = draw_crop(step, plan.size(), random);
    if (!rect) {
      fail<Misfit>(
          "RandomCrop: size ({}, {}) does not fit in an image of ({}, {}) and its padding; "
          "set pad_if_needed, or resize first",
          step.size.height, step.size.width, plan.size().height, plan.size().width);
    }
    plan.crop(*rect, padding);
  }

  void operator()(const RandomResizedCrop& step) const {
    plan.crop(draw_crop(step, plan.size(), random));
    plan.resize(step.size, step.interpolation);
  }

  void operator()(const RandomHorizontalFlip& step) const {
    if (draw_flip(step, random)) plan.flip();
  }

  void operator()(const Normalize& /*step*/) const {}
};

template <typename Misfit>
void check_input(Size size) {
  if (std::min(size.height, size.width) < 1 || std::max(size.height, size.width) > kMaxSide) {
    fail<Misfit>("an image's height and width must be from 1 to {}, got ({}, {})", kMaxSide,
                 size.height, size.width);
  }
}

}  // namespace

Pipeline::Pipeline(std::vector<Step> steps, bool exif_orientation)
    : steps_(std::move(steps)), exif_orientation_(exif_orientation) {
  ValueScale values;
  for (const Step& step : steps_) {
    check_step(step);
    if (const auto* normalize = std::get_if<Normalize>(&step)) {
      values.add(*normalize);
      normalization_ = values.normalization();
      format_.dtype = DType::kFloat32;
      needs_three_channels_ |= normalize->mean.size() == 3 || normalize->std.size() == 3;
    }
    std::optional<Padding> padding = padding_of(step);
    if (padding && normalization_) padding = values.in_grey_levels(*padding);
    paddings_.push_back(padding.value_or(Padding{}));
  }
  // Throws if a crop cannot fit what the steps before it give.
  std::ignore = output_size(std::nullopt);
}

bool Pipeline::random() const {
  return std::ranges::any_of(steps_, [](const Step& step) {
    return std::holds_alternative<RandomCrop>(step) ||
           std::holds_alternative<RandomResizedCrop>(step) ||
           std::holds_alternative<RandomHorizontalFlip>(step);
  });
}

std::optional<Size> Pipeline::output_size(std::optional<Size> input) const {
  if (input) check_input<ArgumentError>(*input);
  std::optional<Size> size = input;
  Plan plan;
  Random any(0);  // No size depends on a draw.
  for (const Step& step : steps_) {
    if (size) {
      plan.start(*size);
      std::visit(AddStep<ArgumentError>{plan, any, Padding{}}, step);
      size = plan.size();
    } else {
      size = fixed_size(step);
    }
  }
  return size;
}

void Pipeline::check_channels(int channels) const {
  if (channels != 1 && channels != 3) {
    fail<ArgumentError>("images must have 1 or 3 channels, got {}", channels);
  }
  if (channels == 1 && needs_three_channels_) {
    fail<ArgumentError>(
        "Normalize has values for 3 channels, but the images have 1; give one mean and one std");
  }
}

void Pipeline::run(std::span<const std::byte> encoded, Random random,
                   const Allocate& allocate) const {
  Workspace& work = this_threads_workspace();
  const Orientation turn(exif_orientation_ ? read_orientation(encoded) : 1);
  const auto choose_region = [&](Size stored) {
    make_plan(turn.upright_size(stored), random, work.plan);
    return turn.stored_region(work.renderer.prepare(work.plan.passes()), stored);
  };
  const View region =
      turn.apply(decode(encoded, std::cref(choose_region), work.decoded), work.turned);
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
  for (size_t i = 0; i < steps_.size(); ++i) {
    std::visit(AddStep<DataError>{plan, random, paddings_[i]}, steps_[i]);
  }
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
