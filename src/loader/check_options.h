#pragma once

#include "headrace/dataset.h"
#include "headrace/loader_options.h"

namespace headrace::loader {

/// Throws ArgumentError for options that are wrong whatever the machine, and for a column that
/// cannot be read. Returns the order that the options stand for.
OrderSpec check_options(const Dataset& dataset, const LoaderOptions& options);

}  // namespace headrace::loader
