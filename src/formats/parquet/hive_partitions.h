#pragma once

#include <map>
#include <string>
#include <vector>

#include "headrace/schema.h"
#include "headrace/value.h"
#include "storage/listing/file_set.h"

namespace headrace::formats {

/// Columns with one value for each file, which "key=value" folders or a table's log give.
struct Partitions {
  Schema schema;
  /// Indexed by file and then column. Each is as `partition_value` gives it.
  std::vector<std::vector<Value>> values;
  /// For each column, whether some files lie in no folder with its key. In a table with a log, such
  /// a column is read from the files, and its value here serves only a file that lacks it.
  std::vector<bool> partial;
};

/// Finds the "key=value" folders below the files' common root, and those at the end of that root.
/// A key that `types` does not name is int64 if its values are different whole numbers, and else
/// string or bytes.
Partitions hive_partitions(const storage::FileSet& files,
                           const std::map<std::string, std::string>& types);

/// Returns `value` as a column of `field` holds it: a null, a text, a double for a float, or else
/// an integer, which counts a time in the field's unit. Throws ArgumentError if it does not fit.
Value partition_value(const Value& value, const Field& field);

}  // namespace headrace::formats
