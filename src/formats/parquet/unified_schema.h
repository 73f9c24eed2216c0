#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "formats/parquet/footer.h"
#include "formats/parquet/hive_partitions.h"
#include "headrace/read_options.h"

namespace headrace::formats {

/// The columns that some Parquet files have together, and where each file keeps them.
class UnifiedSchema {
 public:
  /// If the files disagree, this throws a DataError that names file and column. All arguments but
  /// `options` must outlive the object. With `table`, the columns are those that it has.
  UnifiedSchema(const std::vector<storage::FileInfo>& files,
                const std::vector<ParquetFooter>& footers, const Partitions& partitions,
                const ParquetOptions& options, const TableSchema* table);

  /// The columns that were asked for, followed by the hidden ones.
  [[nodiscard]] const Schema& schema() const { return schema_; }
  [[nodiscard]] int64_t hidden_columns() const { return std::ssize(schema_) - shown_; }

  [[nodiscard]] bool typeless(int column) const { return columns_[column].typeless; }

  /// Returns false for a column that comes from Hive partition folders.
  [[nodiscard]] bool in_files(int column) const { return columns_[column].in_files(); }

  /// Returns how `file` stores `column`. It is null if all the file's rows have one value, which
  /// `constant` then gives.
  [[nodiscard]] const ParquetColumn* stored(size_t file, int column) const {
    return places_.at(footers_[file].columns.get())[column];
  }
  [[nodiscard]] const Value& constant(size_t file, int column) const;

 private:
  struct Candidate {
    Field field;
    bool hidden;
    bool typeless;
    size_t file;    ///< The file that gave the column its type.
    int partition;  ///< Negative for a column that only the files give.
    bool files_first =
        false;  ///< Whether the partition serves only the files that lack the column.

    [[nodiscard]] bool in_files() const { return partition < 0 || files_first; }
  };

  [[nodiscard]] std::vector<Candidate> candidates(bool of_all_files) const;
  [[nodiscard]] std::vector<Candidate> candidates(const TableSchema& table) const;
  void choose(const std::vector<Candidate>& all, const ParquetOptions& options);
  void match(size_t file, bool may_lack);
  void widen(Candidate& column, const ParquetColumn& stored, size_t file) const;

  const std::vector<storage::FileInfo>& files_;
  const std::vector<ParquetFooter>& footers_;
  const Partitions& partitions_;
  std::vector<Candidate> columns_;
  Schema schema_;
  int64_t shown_ = 0;
  std::map<const std::vector<ParquetColumn>*, std::vector<const ParquetColumn*>> places_;
};

}  // namespace headrace::formats
