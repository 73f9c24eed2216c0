#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/column/cells.h"
#include "formats/source.h"
#include "storage/cache/entry.h"

// The tokens of consecutive rows, as one entry of the host cache. It holds each row's ids and
// labelled spans, then a `Row` for each row and one more for the end, and then the `Totals`.
namespace headrace::dataset {

class TokenPiece {
 public:
  struct Row {
    int64_t offset;
    uint32_t length;
    uint32_t id_bytes;  ///< 2 if all ids of the row fit, and else 4.
  };

  struct Totals {
    int64_t rows = 0;
    int64_t tokens = 0;
    int64_t unlabelled_rows = 0;

    /// A sum over the rows, so that a dataset's total does not depend on how it was cut.
    uint64_t hash = 0;
  };

  /// The entry cannot be evicted while its mapping is held.
  explicit TokenPiece(Buffer mapping);

  [[nodiscard]] const Totals& totals() const { return totals_; }
  [[nodiscard]] int64_t length(int64_t row) const { return rows_[row].length; }
  [[nodiscard]] formats::StoredList ids(int64_t row) const;

  /// Both fill `length(row)` values. A label is the id within a span, and -100 elsewhere.
  void read_ids(int64_t row, int64_t* out) const;
  void read_labels(int64_t row, int64_t* out) const;

 private:
  Buffer mapping_;
  Totals totals_;
  std::span<const Row> rows_;
};

class TokenPieceWriter {
 public:
  explicit TokenPieceWriter(storage::CacheEntryWriter& entry) : entry_(entry) {}

  /// Adds the rows from `first_id` on. Their cells are what the tokenizer's program gives.
  void add(int64_t first_id, std::span<const Cell> ids, std::span<const Cell> spans);

  /// Returns the size of the entry.
  int64_t finish();

 private:
  void write(Cell bytes);

  storage::CacheEntryWriter& entry_;
  int64_t written_ = 0;
  std::vector<std::byte> tile_;
  std::vector<TokenPiece::Row> rows_;
  TokenPiece::Totals totals_;
};

}  // namespace headrace::dataset
