#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "core/column/cells.h"

namespace headrace::formats {

/// Whether a null row of `field` is a value like any other, and not a `MissingValue`.
inline bool holds_own_nulls(const Field& field) {
  return field.kind == Kind::kNested && field.stored_type.empty();
}

/// What a null stands in the place of.
enum class NullPlace : uint8_t {
  kRow,
  kItem,  ///< A list within a row's list, which has only values in it.
  kPart,  ///< Any other list within a row's list.
  kValue,
};

/// The place of a null within `depth` lists, where the values are within `value_depth` lists.
constexpr NullPlace null_place(int depth, int value_depth) {
  if (depth == 0) return NullPlace::kRow;
  if (depth >= value_depth) return NullPlace::kValue;
  return value_depth > 2 ? NullPlace::kPart : NullPlace::kItem;
}

/// Fills a column from a walk over each row's lists, maps and values. Parquet and Arrow differ only
/// in that walk, so that they give the same rows, nulls and errors.
class ValueSink {
 public:
  /// `field` must outlive the sink.
  static std::unique_ptr<ValueSink> create(const Field& field, const BufferPool& pool);

  virtual ~ValueSink() = default;

  /// Starts on the rows of `out`, as `Scanner::next` gets it.
  void start(Column& out);
  void finish();

  /// The type that `values` must be given in, for a leaf whose own type is `stored`.
  [[nodiscard]] virtual const Field& value_type(const Field& /*stored*/) const { return field_; }

  virtual void begin_list() {}

  /// Each key is followed by its value.
  virtual void begin_map() {}
  void key(std::string_view name);

  /// Ends a list or a map.
  virtual void end() {}

  /// Adds numbers, which may lie at any address, or `Cell`s of text or bytes.
  virtual void values(const Field& type, const std::byte* values, int64_t count) = 0;
  virtual void null(NullPlace place) = 0;

  /// In a column of single values, each value or null is a row, and this call may be left out.
  virtual void end_row() {}

 protected:
  ValueSink(const Field& field, const BufferPool& pool) : field_(field), cells_(pool) {}

  /// Ends a ragged row. If it has `damage_`, its cell and its nulls are dropped.
  void close_row();

  const Field& field_;
  CellWriter cells_;
  Column* out_ = nullptr;
  int64_t row_ = 0;
  std::string damage_;
};

}  // namespace headrace::formats
