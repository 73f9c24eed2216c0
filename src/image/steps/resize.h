#pragma once

#include <algorithm>
#include <optional>

#include "core/fail.h"
#include "image/check_arguments.h"
#include "image/geometry.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<Resize> {
 public:
  static constexpr StepTraits kTraits{.moves = true};

  StepOp(const Resize& step, StepContext& /*context*/) : step_(step) {
    if (step.size.has_value() == step.shorter_side.has_value()) {
      fail<ArgumentError>("Resize: give either a size or the length of the shorter side");
    }
    if (step.size) check_size("Resize", *step.size);
    if (step.shorter_side) check_length("Resize: size", *step.shorter_side);
    if (!step.max_size) return;
    if (!step.shorter_side) {
      fail<ArgumentError>("Resize: max_size needs a size that is one number, the shorter side");
    }
    check_length("Resize: max_size", *step.max_size, *step.shorter_side + 1);
  }

  [[nodiscard]] std::optional<Size> size_after(std::optional<Size> input) const {
    return input ? resized_size(*input) : step_.size;
  }

  void add_to(Plan& plan) const { plan.add(Scale{resized_size(plan.size()), step_.interpolation}); }

 private:
  [[nodiscard]] Size resized_size(Size input) const {
    if (step_.size) return *step_.size;
    int64_t shorter = step_.shorter_side.value();
    int64_t longer =
        shorter * std::max(input.height, input.width) / std::min(input.height, input.width);
    if (step_.max_size && longer > *step_.max_size) {
      shorter = std::max<int64_t>(*step_.max_size * shorter / longer, 1);
      longer = *step_.max_size;
    }
    if (longer > kMaxSide) {
      fail<DataError>("Resize: an image {} wide and {} high would get too long; set max_size",
                      input.width, input.height);
    }
    const Size upright{static_cast<int>(longer), static_cast<int>(shorter)};
    return input.width <= input.height ? upright : Size{upright.width, upright.height};
  }

  Resize step_;
};

}  // namespace headrace::image
