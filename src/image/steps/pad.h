#pragma once

#include <array>
#include <optional>

#include "core/fail.h"
#include "image/check_arguments.h"
#include "image/geometry.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<Pad> {
 public:
  static constexpr StepTraits kTraits{.moves = true};

  StepOp(const Pad& step, StepContext& context)
      : sides_(step.padding),
        padding_(context.padding("Pad", step.padding_mode, step.fill, step.mask_fill)) {
    for (const int side : sides_) check_length("Pad: padding", side, -kMaxSide);
  }

  [[nodiscard]] std::optional<Size> size_after(std::optional<Size> input) const {
    return input ? std::optional(padded(*input).size) : std::nullopt;
  }

  void add_to(Plan& plan) const { plan.add(Crop{padded(plan.size()), padding_}); }

 private:
  [[nodiscard]] Rect padded(Size input) const {
    const auto [left, top, right, bottom] = sides_;
    const Size size{top + input.height + bottom, left + input.width + right};
    if (size.height < 1 || size.width < 1) {
      fail<DataError>("Pad: the negative padding leaves nothing of an image of ({}, {})",
                      input.height, input.width);
    }
    return {-top, -left, whole_size(size.height, size.width)};
  }

  std::array<int, 4> sides_;
  Padding padding_;
};

}  // namespace headrace::image
