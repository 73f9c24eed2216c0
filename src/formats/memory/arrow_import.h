#pragma once

#include "headrace/buffer.h"

struct ArrowArrayStream;

namespace headrace::formats {

struct ImportedTable {
  Buffer parquet;

  /// Version 1 of the cursor stands for a file in which a column that Parquet's writer refuses is
  /// left out. This is that file, if `parquet` has such a column in another layout.
  Buffer for_cursors;
};

/// Reads and releases `stream`, and returns its rows as an uncompressed Parquet file. Tables in
/// memory then go through the Parquet reader, and get the same types, nulls and checks as files.
ImportedTable arrow_to_parquet(ArrowArrayStream* stream);

}  // namespace headrace::formats
