#pragma once

#include <optional>

#include "image/check_arguments.h"
#include "image/geometry.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<CenterCrop> {
 public:
  static constexpr StepTraits kTraits{.moves = true};

  StepOp(const CenterCrop& step, StepContext& context) : size_(step.size) {
    check_size("CenterCrop", step.size);
    padding_ = context.padding("CenterCrop", PaddingMode::kConstant, {0, 0, 0}, 0);
  }

  [[nodiscard]] std::optional<Size> size_after(std::optional<Size> /*input*/) const {
    return size_;
  }

  void add_to(Plan& plan) const {
    const Size input = plan.size();
    plan.add(Crop{{offset(input.height, size_.height), offset(input.width, size_.width), size_},
                  padding_});
  }

 private:
  /// Where the crop starts on one axis. It is negative if the image is padded.
  static int offset(int input, int crop) {
    if (crop > input) return -((crop - input) / 2);
    return static_cast<int>(round_even((input - crop) / 2.0));
  }

  Size size_;
  Padding padding_;
};

}  // namespace headrace::image
