#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "formats/arrow/ipc_array.h"
#include "formats/parquet/decode/value_converter.h"
#include "formats/source.h"
#include "formats/values/value_sink.h"

namespace headrace::formats {

/// Turns the rows of an Arrow array into those of a column, with the values and nulls that the same
/// table gives through Parquet.
class ColumnBridge {
 public:
  /// `column` is one of those in `schema`, and `path` names the file in errors. All arguments must
  /// outlive the bridge.
  ColumnBridge(const IpcSchema& schema, const ParquetColumn& column, ValueSink& sink,
               const std::string& path, const BufferPool& pool);

  [[nodiscard]] const ParquetColumn& column() const { return column_; }

  /// The top-level array, which must be bound before `read`.
  IpcArray& array() { return array_; }

  /// Copies rows of the record batch into the sink. Throws IpcDamage.
  void read(Range rows);

  /// Returns a row's list as it lies in the batch's buffer. It returns nothing if the row has a
  /// null, or if the numbers need decoding. Throws IpcDamage.
  std::optional<StoredList> find_list(int64_t row);

 private:
  /// Where a walk is.
  struct Place {
    int depth = 0;               ///< The lists, maps and structs around it that the sink was given.
    bool keeps_structs = false;  ///< If not, a struct stands for its one field that is read.
  };

  void walk(IpcArray& array, Range indices, Place place);
  void walk_present(IpcArray& array, Range indices, Place place);
  void add_struct(IpcArray& array, int64_t index, Place place);
  void add_list(IpcArray& array, int64_t index, Place place);
  void add_values(IpcArray& array, Range indices);

  /// Returns the numbers in the dtype of `leaf`, in the array's own memory if that has them so.
  const std::byte* decode(IpcArray& array, Range indices, size_t leaf);

  /// Counts the memory that a row takes. Arrays can repeat their values, and nulls take no room in
  /// a file, so a small one could otherwise ask for any amount.
  void spend(int64_t bytes);

  const ParquetColumn& column_;
  ValueSink& sink_;
  IpcArray array_;
  bool keeps_structs_;
  std::deque<ValueConverter> converters_;  ///< For each leaf.
  std::vector<int64_t> decoded_;
  std::vector<int64_t> widened_;
  int64_t budget_ = 0;
};

}  // namespace headrace::formats
