#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "headrace/batch.h"

namespace headrace {

/// Asks memory for the start of a record; the hardware follows on by itself through a long one.
[[gnu::always_inline]] inline void prefetch_record(const std::byte* record, int64_t bytes) {
  constexpr int kIntoSecondLevel = 2;
  const int64_t last = (bytes < 1024 ? bytes : 1024) - 1;
  for (int64_t at = 0; at < last; at += 64) __builtin_prefetch(record + at, 0, kIntoSecondLevel);
  __builtin_prefetch(record + last, 0, kIntoSecondLevel);
}

/// How a row is packed into one record, so that moving it touches as few cache lines as can be:
/// the array columns, a uint32 length for each ragged column, then the ragged cells. No padding.
class RecordLayout {
 public:
  explicit RecordLayout(const Schema& schema);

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
    int64_t offset;  ///< Of the values, or of the length.
    int64_t width;   ///< Negative for a ragged column.
  };

  [[nodiscard]] std::span<const std::byte> cell(const std::byte* record, const Place& place) const;

  std::vector<Place> places_;
  std::vector<size_t> array_columns_;
  std::vector<size_t> ragged_columns_;
  std::vector<int64_t> array_widths_;
  int64_t lengths_offset_ = 0;
  int64_t fixed_bytes_ = 0;
};

}  // namespace headrace
