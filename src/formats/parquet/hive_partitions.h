#pragma once

#include <vector>

#include "headrace/schema.h"
#include "headrace/value.h"
#include "storage/listing/file_set.h"

namespace headrace::formats {

/// The columns that folders named "key=value" stand for.
struct Partitions {
  Schema schema;  ///< A column is int64 if all its values are whole numbers, else string or bytes.
  /// Indexed by file and then column. A missing value is null.
  std::vector<std::vector<Value>> values;
  /// For each column, whether some files lie in no folder with its key.
  std::vector<bool> partial;
};

/// Finds the "key=value" folders below the files' common root, and those at the end of that root.
Partitions hive_partitions(const storage::FileSet& files);

}  // namespace headrace::formats
