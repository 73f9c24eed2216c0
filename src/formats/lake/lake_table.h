#pragma once

#include <string>
#include <vector>

#include "formats/lake/table_schema.h"
#include "formats/parquet/hive_partitions.h"
#include "formats/parquet/source.h"

namespace headrace::formats {

/// A column to which a table's log gives one value for each file.
struct LoggedColumn {
  std::string name;
  bool files_first = false;  ///< Whether that value serves only a file that lacks the column.
};
HEADRACE_FIELDS(LoggedColumn, name, files_first)

struct LoggedFile {
  std::string path;
  std::vector<Value> values;  ///< One for each `LoggedColumn`.

  /// Bit b of byte n is set if row 8 n + b is deleted. The rows after its end are live.
  std::string deleted;
};
HEADRACE_FIELDS(LoggedFile, path, values, deleted)

/// What the log of a Delta or Iceberg table says of one version.
struct TableLog {
  std::string title;  ///< For messages.

  /// A Parquet file without rows. It gives the types, so that they are those of any other file.
  std::string empty_file;

  std::vector<TableField> fields;
  std::vector<LoggedColumn> columns;
  std::vector<LoggedFile> files;
};
HEADRACE_FIELDS(TableLog, title, empty_file, fields, columns, files)

/// What `open_parquet` takes from a log in place of the files' own schemas and folders.
struct LakeTable {
  TableSchema schema;
  Partitions partitions;
  std::string hash;  ///< Of both. The same files give other values under another log.
};

/// Looks up the log's files, of which there is at least one, and sorts them by path.
storage::FileSet find_logged_files(const TableLog& log, const StorageOptions& options);

/// Returns the log's `empty_file`, which stands for the files of a table that has none.
storage::FileSet empty_file_of(const TableLog& log);

struct LakeRows {
  ParquetRows rows;  ///< The deleted ones too.
  Buffer live;  ///< A bitmap of the rows, as `bitmap_selection` takes it. Empty if all are live.
  std::string hash;  ///< See `LakeTable`.
};

/// Opens `files`, which are some or all of the log's.
LakeRows open_lake_table(const TableLog& log, const storage::FileSet& files,
                         const ParquetOptions& options, storage::Indexes& indexes);

}  // namespace headrace::formats
