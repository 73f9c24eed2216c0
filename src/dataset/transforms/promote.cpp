#include "dataset/transforms/promote.h"

#include "core/column/cells.h"
#include "core/column/ragged_array.h"
#include "core/column/scalar_value.h"
#include "core/fail.h"
#include "dataset/transforms/reshape.h"
#include "dataset/transforms/stack.h"

namespace headrace::dataset {
namespace {

/// Counts times in a finer unit, makes lists of vectors, and takes text as bytes.
class Promotion : public ColumnTransform {
 public:
  Promotion(Field from, Field to)
      : from_(std::move(from)),
        to_(std::move(to)),
        factor_(to_.time_type.empty()
                    ? 1
                    : nanoseconds_in(from_.time_type) / nanoseconds_in(to_.time_type)) {}

  [[nodiscard]] bool takes_nulls() const override { return true; }

  void compute(std::span<const Column* const> inputs, Column& out,
               const RowContext& rows) const override {
    const Column& in = *inputs[0];
    if (from_.ragged() && factor_ == 1) {
      out = in;
      return;
    }
    out.gaps = in.gaps;
    std::vector<bool> null(rows.size());
    for (const MissingValue& gap : in.gaps) {
      if (gap.value == MissingValue::kWholeRow) null[gap.row] = true;
    }
    CellWriter cells(rows.pool);
    const int64_t width = from_.row_bytes();
    for (int64_t row = 0; row < rows.size(); ++row) {
      Cell numbers = from_.ragged() ? in.cells[row] : Cell(in.values.data() + (row * width), width);
      if (to_.ragged() && null[row]) numbers = {};
      std::byte* const to =
          to_.ragged() ? cells.extend(std::ssize(numbers)) : out.values.data() + (row * width);
      std::ranges::copy(numbers, to);
      if (factor_ != 1) scale({to, numbers.size()}, row, rows);
      if (to_.ragged()) cells.close_cell();
    }
    if (to_.ragged()) cells.finish(out);
  }

 private:
  void scale(std::span<std::byte> times, int64_t row, const RowContext& rows) const {
    constexpr int64_t kNotATime = std::numeric_limits<int64_t>::min();  // As in NumPy.
    for (size_t at = 0; at < times.size(); at += sizeof(int64_t)) {
      auto count = load_unaligned<int64_t>(&times[at]);
      if (count != kNotATime && __builtin_mul_overflow(count, factor_, &count)) {
        fail<DataError>("column '{}' holds a time in {} that does not fit {}", from_.name,
                        rows.locate(row), to_.time_type);
      }
      std::memcpy(&times[at], &count, sizeof count);
    }
  }

  Field from_;
  Field to_;
  int64_t factor_;
};

}  // namespace

NodePtr promoted_node(NodePtr input, const Field& wider) {
  const bool numbers = wider.kind == Kind::kArray || wider.kind == Kind::kList;
  if (numbers && input->field.dtype != wider.dtype) input = cast_node(input, wider.dtype);
  if (const auto layout = numbers_layout(wider); layout && wider.kind == Kind::kNested)
    input = nested_cast_node(input, *layout);
  if (input->field == wider) return input;
  return derive({.field = wider,
                 .cell_bytes = input->cell_bytes,
                 .lineage = Lineage{.classes = input->lineage.classes,
                                    .logical_types = input->lineage.logical_types},
                 .transform = std::make_shared<Promotion>(input->field, wider),
                 .inputs = {input}},
                "promote");
}

}  // namespace headrace::dataset
