#pragma once

#include <set>
#include <string>

#include "dataset/plan.h"
#include "image/step_context.h"

namespace headrace::dataset {

/// A call of `decode_image`, before it changes the plan.
struct DecodeCall {
  const Plan& plan;
  const std::string& column;
  const DecodeOptions& options;
  const std::set<std::string>& moved;   ///< The image, and the columns that follow its geometry.
  const std::set<std::string>& labels;  ///< The columns whose items go with their boxes.
};

/// Warns of what steps with this effect are unlikely to be meant to do to the dataset's columns.
/// Returns whether it did.
bool warn_of_decode_call(const DecodeCall& call, const image::StepContext& steps);

}  // namespace headrace::dataset
