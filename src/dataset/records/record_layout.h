#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/arithmetic.h"
#include "dataset/records/narrow_codec.h"
#include "headrace/batch.h"

namespace headrace::dataset {

/// Says how a row is packed into one record, so that moving it touches as few cache lines as
/// possible. A record holds the array columns, a uint32 length for each ragged column, and then the
/// ragged cells, with no padding.
class RecordLayout {
 public:
  explicit RecordLayout(const Schema& schema);

  /// Says that a column of bytes holds narrow rows, which `unpack` then widens to floats.
  void set_codec(size_t column, NarrowCodec codec) { codecs_[column] = std::move(codec); }

  [[nodiscard]] bool ragged() const { return !ragged_columns_.empty(); }

  /// The size of a record without its ragged cells.
  [[nodiscard]] int64_t fixed_bytes() const { return fixed_bytes_; }

  [[nodiscard]] int64_t record_bytes(const std::byte* record) const;
  [[nodiscard]] int64_t packed_bytes(std::span<const Column> columns, int64_t rows) const;

  /// Writes the records one after another.
  void pack(std::span<const Column> columns, int64_t rows, std::byte* out) const;

  /// Copies array columns into the `values` that `out` has, and points ragged cells into the
  /// records. `columns` says which column of the layout each of `out` is.
  void unpack(std::span<const std::byte* const> records, std::span<const int> columns,
              std::span<Column> out) const;

 private:
  struct Place {
    int64_t offset;  ///< The offset of the values, or of a ragged column's length.
    int64_t width;   ///< Negative for a ragged column.
  };

  [[nodiscard]] std::span<const std::byte> cell(const std::byte* record, const Place& place) const;

  /// With each row, this prefetches the record that is `ahead` rows later, if there is one.
  void unpack_column(std::span<const std::byte* const> records, Range rows, int column,
                     int64_t ahead, Column& out) const;

  std::vector<Place> places_;
  std::vector<std::optional<NarrowCodec>> codecs_;
  std::vector<size_t> array_columns_;
  std::vector<size_t> ragged_columns_;
  std::vector<int64_t> array_widths_;
  int64_t lengths_offset_ = 0;
  int64_t fixed_bytes_ = 0;
};

}  // namespace headrace::dataset
