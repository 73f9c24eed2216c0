#pragma once

#include "core/fail.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<ConvertBoundingBoxFormat> {
 public:
  static constexpr StepTraits kTraits{};

  StepOp(const ConvertBoundingBoxFormat& step, StepContext& context) {
    if (context.optional) {
      fail<ArgumentError>(
          "ConvertBoundingBoxFormat must apply to every row; take it out of RandomApply or "
          "RandomChoice");
    }
    context.box_format = step.format;
  }

  /// Boxes move as corners, and get their format at the end.
  static void add_to(Plan& /*plan*/) {}
};

}  // namespace headrace::image
