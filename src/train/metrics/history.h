#pragma once

#include <cstdint>
#include <map>

#include "headrace/metrics.h"

namespace headrace::train {

/// A run's reports, by index.
using History = std::map<int64_t, Metrics>;

}  // namespace headrace::train
