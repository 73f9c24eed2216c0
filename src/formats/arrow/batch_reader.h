#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/arrow/column_bridge.h"
#include "formats/arrow/ipc_files.h"
#include "formats/parquet/unified_schema.h"

namespace headrace::formats {

/// One record batch of a dataset.
struct BatchPlace {
  size_t file = 0;
  int64_t batch = 0;
  int64_t start_in_file = 0;  ///< The number of its first row.
};

/// Reads some columns from any record batches, on one thread at a time.
class BatchReader {
 public:
  /// `files` and `table` must outlive the reader.
  BatchReader(const IpcFiles& files, const UnifiedSchema& table, std::span<const int> columns,
              BufferPool pool);

  /// The rows that are read until `finish` go to `out`, as `Scanner::next` gets it.
  void start(std::span<Column> out);
  void finish();

  /// `rows` are those of the batch that will be read, which a remote file starts to fetch.
  void enter(const BatchPlace& place, Range rows);

  /// `rows` count within the batch that was entered last.
  void read(Range rows);

  /// Finds a row's list in the first column, as `ColumnBridge::find_list` does.
  std::optional<StoredList> find_list(int64_t row);

 private:
  struct Part {
    int column;
    std::unique_ptr<ValueSink> sink;
    std::unique_ptr<ColumnBridge> bridge;  ///< Null if the file does not hold the column.

    /// Each array of dictionary indices, and the messages that its values came from.
    std::vector<std::pair<IpcArray*, const DictionaryBlocks*>> dictionaries;
  };

  void enter_file(size_t file);
  void bind(Part& part, const IpcBatch& batch, Range body);
  void prefetch(Range rows, int64_t batch_rows, bool compressed);
  void read_constant(Part& part, int64_t rows);
  [[noreturn]] void fail_damaged(const Part& part, int64_t row, const IpcDamage& damage) const;

  const IpcFiles& files_;
  const UnifiedSchema& table_;
  BufferPool pool_;
  std::vector<Part> parts_;
  std::vector<bool> checked_;  ///< The files that were found unchanged since `start`.
  std::optional<BatchPlace> place_;
  IpcInput input_;
  std::string path_;
  std::vector<std::byte> metadata_;
};

}  // namespace headrace::formats
