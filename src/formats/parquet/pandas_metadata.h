#pragma once

#include <span>
#include <string_view>

#include "formats/parquet/schema.h"

namespace headrace::formats {

/// Notes on the columns what only a schema's "pandas" metadata says: which hold periods, and the
/// name of an index that is stored as a range. Malformed text says nothing.
void annotate_from_pandas(std::string_view json, std::span<ParquetColumn> columns);

}  // namespace headrace::formats
