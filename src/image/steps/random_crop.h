#pragma once

#include <array>
#include <optional>
#include <string>

#include "core/fail.h"
#include "image/check_arguments.h"
#include "image/geometry.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<RandomCrop> {
 public:
  static constexpr StepTraits kTraits{.random = true, .moves = true};

  StepOp(const RandomCrop& step, StepContext& context)
      : step_(step), after_random_size_(context.random_size) {
    check_size("RandomCrop", step.size);
    for (const int side : step.padding) check_length("RandomCrop: padding", side, 0);
    if (step.pad_if_needed || step.padding != std::array{0, 0, 0, 0}) {
      const Fill bytes = {1.0 * step.fill[0], 1.0 * step.fill[1], 1.0 * step.fill[2]};
      padding_ = context.padding("RandomCrop", step.padding_mode, step.wide_fill.value_or(bytes),
                                 step.mask_fill);
    }
  }

  [[nodiscard]] std::optional<Size> size_after(std::optional<Size> input) const {
    Random any(0);
    return input ? draw_crop(*input, any).size : step_.size;
  }

  void add_to(Plan& plan, Random& random) const {
    plan.add(Crop{draw_crop(plan.size(), random), padding_});
  }

 private:
  Rect draw_crop(Size input, Random& random) const {
    const Size size = step_.size;
    const std::array<int, 4>& padding = step_.padding;
    const auto top = draw_start(input.height, size.height, padding[1], padding[3], random);
    const auto left = draw_start(input.width, size.width, padding[0], padding[2], random);
    if (top && left) return {*top, *left, size};
    const std::string message = fmt::format(
        "RandomCrop: size ({}, {}) does not fit in an image of ({}, {}) and its padding; "
        "set pad_if_needed, or resize first",
        size.height, size.width, input.height, input.width);
    // A row must not be skipped in one epoch and kept in the next.
    if (after_random_size_) throw ArgumentError(message + ". An earlier step drew that size");
    throw DataError(message);
  }

  /// Where the crop starts on one axis, counted from the unpadded image. Nothing if the padded
  /// image is shorter than the crop.
  std::optional<int> draw_start(int input, int crop, int before, int after, Random& random) const {
    const int room = before + input + after - crop;
    if (room >= 0) return draw_offset(room, random) - before;
    if (!step_.pad_if_needed) return std::nullopt;
    // As in torchvision, the whole shortfall is added on both sides.
    return draw_offset(-room, random) - before + room;
  }

  RandomCrop step_;
  bool after_random_size_;
  Padding padding_;
};

}  // namespace headrace::image
