#pragma once

#include <vector>

#include "formats/source.h"

namespace headrace::dataset {

/// Shows a row store with the schema of `computed`, the source whose `columns` it holds in that
/// order. No other column can be read. If the store has one more column, that holds the reasons of
/// bad rows, which become gaps.
formats::SourcePtr stored_columns(formats::SourcePtr store, const formats::Source& computed,
                                  const std::vector<int>& columns);

}  // namespace headrace::dataset
