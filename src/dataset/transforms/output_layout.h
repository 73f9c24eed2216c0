#pragma once

#include "dataset/plan.h"

// How a loader changes the last step of a plan's images, for the device that they go to.
namespace headrace::dataset {

/// Returns the plan in which columns of [3, height, width] lie in memory with the channels last.
Plan with_channels_last(Plan plan);

/// Returns the plan in which decoded images stay uint8, and are not normalised.
Plan without_normalization(Plan plan);

}  // namespace headrace::dataset
