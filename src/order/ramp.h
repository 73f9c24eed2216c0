#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "headrace/cursor.h"

// A ramp is a list of stages, whose positions start at 0, rise, and count on across epochs.
namespace headrace::order {

/// Returns the size of the step that starts at the cursor.
int64_t ramp_batch_size(std::span<const RampStage> ramp, const Cursor& cursor);

/// Returns the ramp as the steps of the cursor's epoch have it: each position is one of that epoch,
/// at which a step of another size starts.
std::vector<RampStage> ramp_of_epoch(std::span<const RampStage> ramp, const Cursor& cursor);

}  // namespace headrace::order
