#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/column/cells.h"
#include "core/column/convert.h"
#include "core/column/nested_writer.h"

namespace headrace::inline core {

/// NumPy before version 2 allows 32 axes, and the binding adds one.
inline constexpr int kMaxArrayAxes = 31;

/// The inverse of `array_type`. A layout is a kArray whose shape may hold `kAnyExtent`. There is
/// none for a field whose rows are not known to be arrays of one dtype.
std::optional<Field> numbers_layout(const Field& field);

/// Writes one number of the type `numbers` as a plain value, or one time as an array.
void write_number(NestedWriter& out, const Field& numbers, const std::byte* number);

/// Returns how deep the lists and arrays of a nested cell go, or nothing if it holds text or maps.
std::optional<int> axes_in(Cell cell);

/// One row of numbers in lists of lists, whose lengths may differ. Any list or number may be null.
/// Reuse the object for many rows, since it keeps its memory.
class RaggedArray {
 public:
  /// Starts a row. `layout` must outlive it. Its extents only shape the axes below an empty list.
  void reset(const Field& layout);

  void begin_list() {
    add_lists(0, 1);
    ++depth_;
  }
  void end_list() { --depth_; }
  void add_null();

  /// Adds numbers to the open list, and returns the place for them.
  std::byte* add_numbers(int64_t count);

  /// Starts a row with the numbers in a nested cell, converted to the dtype of `layout`.
  std::optional<Overflow> read(Cell cell, const Field& layout);

  /// Says why the row does not have the axes and fixed extents of its layout, or returns "".
  [[nodiscard]] std::string misfit() const;

  [[nodiscard]] bool has_null_list() const;

  /// The numbers in C order, with zeros for nulls, and the indices of those nulls.
  [[nodiscard]] Cell numbers() const { return numbers_; }
  [[nodiscard]] const std::vector<int64_t>& nulls() const { return nulls_; }

  /// Puts `number` in the place of null numbers, and makes null lists empty.
  void fill_nulls(Cell number);

  /// Writes the row into the open cell: as one array if it is rectangular and has no nulls, and
  /// otherwise as a list of its items, each of them by the same rule.
  void write(CellWriter& cells);

 private:
  static constexpr int64_t kNullList = -1;

  void add_lists(int64_t length, int64_t count, size_t below = 0);
  std::byte* add_array(std::span<const int64_t> shape);
  std::byte* extend(int64_t count, size_t depth);
  void write_item(NestedWriter& out, size_t axis);
  bool write_rectangle(NestedWriter& out, size_t axis);

  const Field* layout_ = nullptr;
  int64_t width_ = 1;
  size_t depth_ = 0;
  bool uneven_ = false;  ///< Whether numbers or lists came at a depth that the layout lacks.
  std::vector<std::vector<int64_t>> lengths_;  ///< Of the lists of each axis, in order.
  std::vector<std::byte> numbers_;
  std::vector<int64_t> nulls_;
  std::vector<std::byte> aligned_;
  std::vector<int64_t> next_;  ///< While writing: the next list of each axis, and the next number.
  Field rectangle_;
};

}  // namespace headrace::inline core
