#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/buffer.h"
#include "headrace/schema.h"

struct DLManagedTensor;

namespace headrace {

/// A value that a column lacks. Zeros, or an empty cell, stand in its place.
struct MissingValue {
  static constexpr int64_t kWholeRow = -1;

  int64_t row = 0;
  int64_t value = kWholeRow;  ///< Its index among the row's numbers or texts.

  /// Empty for a null, which `fill_null` can fill. Else why the row is bad: "it is not UTF-8".
  std::string damage;

  /// Whether `damage` is a whole message, which names the column and the row by itself.
  bool explained = false;
};

using Gap = MissingValue;

/// Some rows of one field.
struct Column {
  /// An array field's rows, one after another.
  Buffer values;

  /// A ragged field's rows, and the memory that they point into. Decoding an image straight from a
  /// cache needs no copy this way. In a loader's batch they never point into a cache.
  std::vector<std::span<const std::byte>> cells;
  std::vector<Buffer> owners;

  std::vector<MissingValue> gaps;  ///< In any order. A loader's batch has none.
};

/// Visits the items in a cell of a `kBytesList` or `kStringList`.
template <typename Visit>
void for_each_item(std::span<const std::byte> list, const Visit& visit) {
  while (!list.empty()) {
    uint32_t length = 0;
    std::memcpy(&length, list.data(), sizeof length);
    visit(list.subspan(sizeof length, length));
    list = list.subspan(sizeof length + length);
  }
}

/// One rank's slice of one step.
struct Batch {
  std::shared_ptr<const Schema> schema;
  std::vector<Column> columns;  ///< In the schema's order.
  Buffer ids;                   ///< Each row's int64 index in the dataset.
  int64_t rows = 0;
  int64_t global_rows = 0;  ///< Rows in the step over all ranks, skipped ones included.
  int64_t step = 0;         ///< Its number within the epoch.

  /// From a mix: each row's int32 index in `Dataset::sources`. `ids` are then ids in that source.
  Buffer sources;

  /// How many of the last rows are copies that `Uneven::kPad` has added. `rows` counts them.
  int64_t added_rows = 0;

  /// Throws ArgumentError if there is no such column.
  const Column& operator[](std::string_view name) const;

  /// An array column as a [rows, ...] tensor, without a copy. The caller runs its deleter.
  [[nodiscard]] DLManagedTensor* to_dlpack(std::string_view name) const;
};

}  // namespace headrace
