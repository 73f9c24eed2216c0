#pragma once

#include <cstdint>
#include <string>

#include "headrace/metrics.h"

/// TensorBoard's event files: checksummed records, each an `Event` in protobuf's encoding.
namespace headrace::train::tensorboard {

/// The record that starts a file.
std::string file_header(double unix_seconds);

/// A record with each number among `metrics` as a scalar. Empty if there is none.
std::string scalars(const Metrics& metrics, int64_t step, double unix_seconds);

}  // namespace headrace::train::tensorboard
