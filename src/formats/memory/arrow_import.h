#pragma once

#include "headrace/buffer.h"

struct ArrowArrayStream;

namespace headrace::formats {

/// Reads and releases `stream`, and gives its rows as an uncompressed Parquet file. Tables in
/// memory so get the types, the nulls and the checks of files, from the one reader.
Buffer arrow_to_parquet(ArrowArrayStream* stream);

}  // namespace headrace::formats
