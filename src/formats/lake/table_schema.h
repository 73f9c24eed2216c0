#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/parquet/schema.h"
#include "headrace/fields.h"
#include "storage/listing/file_set.h"

namespace parquet {
class FileMetaData;
}

namespace headrace::formats {

/// A column of a table with a log, or a field of a struct in it, and how to know it in a file.
struct TableField {
  std::string name;
  std::optional<int64_t> id;              ///< It decides wherever a file has field ids too.
  std::vector<std::string> stored_names;  ///< What files call the field, where ids do not decide.

  /// The fields of its struct, or of the structs in its lists and maps.
  std::vector<TableField> members;
};
HEADRACE_FIELDS(TableField, name, id, stored_names, members)

/// The columns of one version of a table. Its files may be older, and so have other names for them,
/// lack some, and hold some that were dropped.
class TableSchema {
 public:
  /// `empty_file` is a Parquet file with the table's names and types.
  TableSchema(const storage::FileSet& empty_file, std::vector<TableField> fields, bool nested);

  [[nodiscard]] const std::vector<ParquetColumn>& columns() const { return columns_; }
  [[nodiscard]] const std::string& hash() const { return hash_; }

  /// Gives the columns of a file the table's names, and erases those that the table does not have.
  /// A column that cannot be matched exactly becomes unsupported.
  void rename(const parquet::FileMetaData& metadata, const std::string& path,
              std::vector<ParquetColumn>& stored) const;

 private:
  std::vector<TableField> fields_;
  std::vector<ParquetColumn> columns_;
  std::string hash_;
};

}  // namespace headrace::formats
