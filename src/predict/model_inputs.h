#pragma once

#include <optional>
#include <string>

#include "headrace/adapter/predict.h"

namespace headrace::predict {

/// Names an input of `now` that has other contents than it had `before`, or that has taken the
/// place of another file. An input that only one of them has is no change, since a library may
/// read its cache in one run and not in the next.
std::optional<std::string> changed_input(const ModelInputs& before, const ModelInputs& now);

/// Adds `more` to `inputs`. A file that either has written counts as written.
void add_inputs(ModelInputs& inputs, const ModelInputs& more);

}  // namespace headrace::predict
