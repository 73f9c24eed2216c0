#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "formats/logical_type.h"
#include "formats/parquet/hive_partitions.h"
#include "formats/parquet/schema.h"
#include "headrace/read_options.h"

namespace headrace::formats {

class TableSchema;

struct FileColumns {
  const std::vector<ParquetColumn>* columns;  ///< Files with equal columns may share them.
  bool holds_rows;
};

/// The columns that some Parquet or Arrow files have together, and where each file keeps them.
class UnifiedSchema {
 public:
  /// If the files disagree, this throws a DataError that names file and column. The files, their
  /// columns and the partitions must outlive the object. With `table`, the columns are those that
  /// it has.
  UnifiedSchema(const std::vector<storage::FileInfo>& files, std::vector<FileColumns> file_columns,
                const Partitions& partitions, const ParquetOptions& options,
                const TableSchema* table = nullptr);

  /// The columns that were asked for, followed by the hidden ones.
  [[nodiscard]] const Schema& schema() const { return schema_; }
  [[nodiscard]] int64_t hidden_columns() const { return std::ssize(schema_) - shown_; }

  [[nodiscard]] bool typeless(int column) const { return columns_[column].typeless; }

  /// Returns false for a column that comes from Hive partition folders.
  [[nodiscard]] bool in_files(int column) const { return columns_[column].in_files(); }

  /// Returns how `file` stores `column`. It is null if all the file's rows have one value, which
  /// `constant` then gives.
  [[nodiscard]] const ParquetColumn* stored(size_t file, int column) const {
    return places_.at(file_columns_[file].columns)[column];
  }
  [[nodiscard]] const Value& constant(size_t file, int column) const;

  /// The leaves of `file` that `column` is read from.
  [[nodiscard]] std::span<const ParquetColumn> parts(size_t file, int column) const {
    const ParquetColumn* const place = stored(file, column);
    return place != nullptr ? place->parts() : std::span<const ParquetColumn>();
  }

  /// Returns `Manifest::classes`, and warns where files disagree on them. With `from_info_file`, a
  /// dataset_info.json beside `files` serves if they name no classes themselves.
  [[nodiscard]] std::map<int, std::shared_ptr<const std::vector<std::string>>> classes(
      const storage::FileSet& files, bool from_info_file) const;

  /// Returns `Manifest::logical_types`.
  [[nodiscard]] std::vector<LogicalTypes> logical_types() const;

 private:
  struct Candidate {
    Field field;
    bool hidden;
    bool typeless;
    size_t file;    ///< The file that gave the column its type.
    int partition;  ///< Negative for a column that only the files give.
    bool files_first =
        false;  ///< Whether the partition serves only the files that lack the column.
    LogicalTypes logical_types;

    [[nodiscard]] bool in_files() const { return partition < 0 || files_first; }
  };

  [[nodiscard]] std::vector<Candidate> candidates(bool of_all_files) const;
  [[nodiscard]] std::vector<Candidate> candidates(const TableSchema& table) const;
  void choose(const std::vector<Candidate>& all, const ParquetOptions& options);
  void match(size_t file, const ParquetOptions& options);
  void check_lacking(Candidate& column, size_t file, const ParquetOptions& options) const;
  [[nodiscard]] bool some_file_lacks(const std::string& name) const;
  [[nodiscard]] const std::vector<std::string>* classes_in_files(int column) const;
  void widen(Candidate& column, const ParquetColumn& stored, size_t file) const;

  const std::vector<storage::FileInfo>& files_;
  std::vector<FileColumns> file_columns_;
  const Partitions& partitions_;
  bool declared_;  ///< Whether a table's log gives the columns, which older files may then lack.
  std::vector<Candidate> columns_;
  Schema schema_;
  int64_t shown_ = 0;
  std::map<const std::vector<ParquetColumn>*, std::vector<const ParquetColumn*>> places_;
};

}  // namespace headrace::formats
