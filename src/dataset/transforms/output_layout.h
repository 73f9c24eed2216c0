#pragma once

#include "dataset/plan.h"

// How a loader changes the last step of a plan's images, for the device that they go to.
namespace headrace::dataset {

/// Its columns of [3, height, width] lie in memory with the channels last.
Plan with_channels_last(Plan plan);

/// Its decoded images stay grey levels, where they would have become floats.
Plan without_normalization(Plan plan);

}  // namespace headrace::dataset
