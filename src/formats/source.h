#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/arithmetic.h"
#include "core/memory/buffer_pool.h"
#include "formats/dictionary.h"
#include "formats/logical_type.h"
#include "headrace/batch.h"
#include "headrace/schema.h"

namespace headrace::formats {

/// Rows of this size or more are worth a read each; smaller ones are quicker to scan.
inline constexpr int64_t kMinRandomRowBytes = 4 * kKiB;

/// What is known of a source without reading its rows.
struct Manifest {
  Schema schema;
  std::vector<int64_t> cell_bytes;  ///< Each column's mean size in a row; an estimate if ragged.

  /// How many columns, at the schema's end, a dataset shows only once they are named.
  int64_t hidden_columns = 0;

  /// For each column whose numbers stand for classes, their names.
  std::map<int, std::shared_ptr<const std::vector<std::string>>> classes;

  std::vector<LogicalTypes> logical_types;  ///< For each column, if the format has any.

  /// The first id of each block, then the row count. No block is empty.
  std::vector<int64_t> block_starts = {0};

  /// The mean size of a row with all its columns, readable or not. The default window depends on
  /// it, so a format must never change how it is computed.
  int64_t row_bytes = 0;

  std::string fingerprint;  ///< For cursors: equal for a moved copy of the files.
  std::string title;        ///< For messages.

  bool random_access = false;  ///< Whether `take` is cheap.

  /// Whether a read waits for a network, so that many should be under way at once.
  bool remote = false;

  bool in_memory = false;  ///< Whether `take` only copies rows that are in memory.
  bool stored = false;  ///< Whether the rows come from row stores, and not from the user's files.

  [[nodiscard]] int64_t rows() const { return block_starts.back(); }
  [[nodiscard]] int64_t blocks() const { return std::ssize(block_starts) - 1; }
  [[nodiscard]] int64_t block_of(int64_t id) const;
  [[nodiscard]] Range block_ids(int64_t block) const {
    return {block_starts[block], block_starts[block + 1]};
  }
};

/// One row's list of numbers, as its source stores it.
struct StoredList {
  int64_t items = 0;

  /// Valid for as long as the source lives. It is null if only `take` or a scan can give them.
  const std::byte* values = nullptr;
  DType dtype = DType::kInt64;  ///< Of `values`. It may be narrower than the column's.
};

/// Reads on through part of one block, on one thread at a time.
class Scanner {
 public:
  virtual ~Scanner() = default;

  /// Reads exactly `rows` rows. Array columns arrive with `values` to fill; a ragged column's cells
  /// stay valid until the next call. A null, or a row that is damaged by itself, is a
  /// `MissingValue`; all other trouble is thrown, after which the scanner must be dropped.
  virtual void next(int64_t rows, std::span<Column> out) = 0;

  /// Works like `next`, but may give a `wanted` column in `encoded`, and leave it unfilled in
  /// `out`.
  virtual void next_encoded(int64_t rows, std::span<Column> out,
                            std::span<DictionaryColumn> /*encoded*/) {
    next(rows, out);
  }
};

/// The rows of one format. Immutable and thread-safe. A format never decodes images.
class Source {
 public:
  virtual ~Source() = default;

  [[nodiscard]] const Manifest& manifest() const { return manifest_; }

  /// For the host cache: different once a file changes. It may ask storage, and so take a while.
  [[nodiscard]] virtual std::string identity() const = 0;

  /// Starts reading `columns` of `ids`, which lie in one block. The source and `pool` outlive the
  /// scanner. The default is built on `take`; a source overrides at least one of the two.
  [[nodiscard]] virtual std::unique_ptr<Scanner> scan(Range ids, std::span<const int> columns,
                                                      const BufferPool& pool) const;

  /// The most memory that one such scanner holds, apart from the rows that it gives.
  [[nodiscard]] virtual int64_t scanner_bytes(std::span<const int> columns) const;

  /// Estimates what `Scanner::next_encoded` adds to that for a column, if its caller keeps
  /// `entry_bytes` for each entry of a dictionary.
  [[nodiscard]] virtual int64_t encoded_bytes(int /*column*/, int64_t /*entry_bytes*/) const {
    return 0;
  }

  /// A ragged column's mean size within one block, as far as that is known.
  [[nodiscard]] virtual int64_t cell_bytes(int64_t /*block*/, int column) const {
    return manifest_.cell_bytes[column];
  }

  /// 1, 2 or 3 if a scalar column is known to hold only whole numbers that fit so many unsigned
  /// bytes; else 4.
  [[nodiscard]] virtual uint8_t value_width(int /*column*/) const { return 4; }

  /// False if a column is known to have no `MissingValue`.
  [[nodiscard]] virtual bool may_have_gaps(int /*column*/) const { return true; }

  /// Whether a column holds only nulls, so that its type in the schema is merely a stand-in.
  [[nodiscard]] virtual bool typeless(int /*column*/) const { return false; }

  /// Reads any rows, if the manifest has `random_access`. Array columns arrive with `values` to
  /// fill; ragged ones leave with their `owners`.
  virtual void take(std::span<const int64_t> ids, std::span<const int> columns,
                    std::span<Column> out, const BufferPool& pool) const;

  /// For a column of lists of numbers without gaps, this finds the lists of any rows without
  /// reading them. It returns false if the source cannot do that, and `out` is then unspecified.
  [[nodiscard]] virtual bool find_lists(std::span<const int64_t> /*ids*/, int /*column*/,
                                        std::span<StoredList> /*out*/) const {
    return false;
  }

  /// Where a row is stored, for errors: "row 7 of '/data/a.parquet'".
  [[nodiscard]] virtual std::string locate(int64_t id) const = 0;

 protected:
  Manifest manifest_;
};

using SourcePtr = std::shared_ptr<const Source>;

}  // namespace headrace::formats
