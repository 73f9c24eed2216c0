#pragma once

#include <vector>

#include "headrace/schema.h"
#include "headrace/value.h"
#include "storage/listing/file_set.h"

namespace headrace::formats {

/// The columns that folders named "key=value" stand for.
struct Partitions {
  Schema schema;  ///< int64 if all of a key's values are whole numbers, else string or bytes.
  std::vector<std::vector<Value>> values;  ///< By file, then by column. Null where there is none.
  std::vector<bool> partial;               ///< By column: whether some files lie in no such folder.
};

/// Takes such folders from below the files' common root, and those in which that root ends.
Partitions hive_partitions(const storage::FileSet& files);

}  // namespace headrace::formats
