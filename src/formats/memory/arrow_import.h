#pragma once

#include "headrace/buffer.h"

struct ArrowArrayStream;

namespace headrace::formats {

/// Reads and releases `stream`, and returns its rows as an uncompressed Parquet file. Tables in
/// memory then go through the Parquet reader, and get the same types, nulls and checks as files.
Buffer arrow_to_parquet(ArrowArrayStream* stream);

}  // namespace headrace::formats
