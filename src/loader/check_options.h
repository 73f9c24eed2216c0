#pragma once

#include "headrace/dataset.h"
#include "headrace/loader_options.h"

namespace headrace::loader {

/// Throws ArgumentError for options that are wrong whatever the machine, and for a column that
/// cannot be read. Returns the cursor at the start of the order that the options stand for.
Cursor check_options(const Dataset& dataset, const LoaderOptions& options);

/// Throws ArgumentError unless a step can have so many rows.
void check_global_batch_size(int64_t rows);
void check_ranks_per_slice(int64_t ranks);

}  // namespace headrace::loader
