#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "headrace/fields.h"

namespace headrace {

enum class Shuffle : uint8_t {
  kNone,    ///< File order.
  kBlocks,  ///< Blocks permuted, rows in order.
  kWindow,  ///< Blocks permuted, then rows permuted within windows of several lanes.
  kGlobal,  ///< All rows permuted.
};

/// "none", "blocks", "window" or "global".
std::string_view name_of(Shuffle shuffle);

/// The inverse of `name_of`. Throws ArgumentError.
Shuffle parse_shuffle(std::string_view name);

/// Everything but the data that decides which row sits where.
struct OrderSpec {
  Shuffle shuffle = Shuffle::kNone;
  uint64_t seed = 0;
  int64_t lanes = 1;
  int64_t window_rows = 1;

  bool operator==(const OrderSpec&) const = default;
};
HEADRACE_FIELDS(OrderSpec, shuffle, seed, lanes, window_rows)

/// A loader's whole state. It is the same on every rank and fits any world size.
struct Cursor {
  static constexpr int kVersion = 1;

  int64_t epoch = 0;
  int64_t position = 0;           ///< Rows of the epoch that all ranks together have been given.
  int64_t global_batch_size = 0;  ///< Zero until the first step has frozen it.
  OrderSpec order;
  int64_t rows = 0;
  std::string fingerprint;  ///< Of the files' relative names, sizes and row counts.

  /// A hash of the values, if the rows come from arrays. A cursor without it fits any values.
  std::string content;

  bool operator==(const Cursor&) const = default;

  [[nodiscard]] std::string to_json() const;

  /// Throws CursorError.
  static Cursor from_json(std::string_view text);
};
HEADRACE_FIELDS(Cursor, epoch, position, global_batch_size, order, rows, fingerprint, content)

}  // namespace headrace
