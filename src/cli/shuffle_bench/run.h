#pragma once

#include "shuffle_bench/settings.h"

namespace headrace::cli {

/// Does all of `headrace bench shuffle`. If it throws, the JSON result holds the error too.
void run_shuffle_bench(const ShuffleSettings& settings);

}  // namespace headrace::cli
