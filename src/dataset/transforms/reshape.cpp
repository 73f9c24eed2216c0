#include "dataset/transforms/reshape.h"

#include <algorithm>

#include "core/column/ragged_array.h"
#include "core/fail.h"
#include "dataset/transforms/stack.h"

namespace headrace::dataset {
namespace {

/// Writes the rows of a column that is being given a shape.
class ShapedRows {
 public:
  ShapedRows(const Field& field, Column& out, const RowContext& rows)
      : field_(field), row_bytes_(field.row_bytes()), out_(out), rows_(rows), cells_(rows.pool) {}

  /// Cuts numbers in C order into the field's shape. Returns false if they do not fill it.
  bool add(Cell numbers) {
    const auto bytes = std::ssize(numbers);
    if (field_.ragged() ? bytes % row_bytes_ != 0 : bytes != row_bytes_) {
      refuse(fmt::format("it has {} numbers", bytes / size_of(field_.dtype)));
      return false;
    }
    std::ranges::copy(numbers, field_.ragged() ? cells_.extend(bytes) : fixed_row());
    end_row();
    return true;
  }

  void add_nested(RaggedArray& array) {
    array.write(cells_);
    end_row();
  }

  void add_null() {
    out_.gaps.push_back({row_});
    add_blank();
  }

  void refuse(const std::string& why) {
    rows_.bad.add(row_, fmt::format("cannot cast column '{}' to {} in {}: {}", field_.name,
                                    field_.type_name(), rows_.locate(row_), why));
    add_blank();
  }

  void add_blank() {
    if (!field_.ragged()) std::fill_n(fixed_row(), row_bytes_, std::byte{0});
    end_row();
  }

  void finish() {
    if (field_.ragged()) cells_.finish(out_);
  }

 private:
  [[nodiscard]] std::byte* fixed_row() const { return out_.values.data() + (row_ * row_bytes_); }

  void end_row() {
    if (field_.ragged()) cells_.close_cell();
    ++row_;
  }

  const Field& field_;
  int64_t row_bytes_;
  Column& out_;
  const RowContext& rows_;
  CellWriter cells_;
  int64_t row_ = 0;
};

class Reshaper : public ColumnTransform {
 public:
  Reshaper(Field from, Field to) : from_(std::move(from)), to_(std::move(to)) {}

  [[nodiscard]] bool takes_nulls() const override { return true; }
  [[nodiscard]] bool finds_bad_rows() const override { return true; }

  void compute(std::span<const Column* const> inputs, Column& out,
               const RowContext& rows) const override {
    const Column& in = *inputs[0];
    std::vector<bool> null(rows.size());
    for (const MissingValue& gap : in.gaps) {
      if (gap.value == MissingValue::kWholeRow) null[gap.row] = true;
    }
    ShapedRows shaped(to_, out, rows);
    const int64_t width = from_.row_bytes();
    for (int64_t row = 0; row < rows.size(); ++row) {
      if (null[row] || rows.bad.has(row)) {
        shaped.add_blank();
      } else {
        shaped.add(from_.ragged() ? in.cells[row] : Cell(in.values.data() + (row * width), width));
      }
    }
    shaped.finish();
    std::ranges::copy_if(in.gaps, std::back_inserter(out.gaps),
                         [&](const MissingValue& gap) { return !rows.bad.has(gap.row); });
  }

 private:
  Field from_;
  Field to_;
};

class NestedCaster : public ColumnTransform {
 public:
  NestedCaster(Field layout, Field to) : layout_(std::move(layout)), to_(std::move(to)) {}

  [[nodiscard]] bool takes_nulls() const override { return true; }
  [[nodiscard]] bool finds_bad_rows() const override { return true; }

  void compute(std::span<const Column* const> inputs, Column& out,
               const RowContext& rows) const override {
    ShapedRows shaped(to_, out, rows);
    RaggedArray array;
    Field own{.dtype = layout_.dtype, .time_type = layout_.time_type};
    for (int64_t row = 0; row < rows.size(); ++row) {
      const Cell cell = inputs[0]->cells[row];
      if (rows.bad.has(row)) {
        shaped.add_blank();
      } else if (NestedReader(cell).next().type == NestedToken::Type::kNull) {
        shaped.add_null();
      } else if (const std::string why = read(cell, own, array, rows, row); !why.empty()) {
        shaped.refuse(why);
      } else if (to_.kind == Kind::kNested) {
        shaped.add_nested(array);
      } else if (shaped.add(array.numbers())) {
        for (const int64_t value : array.nulls()) out.gaps.push_back({row, value});
      }
    }
    shaped.finish();
  }

 private:
  /// Reads `cell` into `array`, with `own` as its layout. Returns why it does not fit, or "".
  std::string read(Cell cell, Field& own, RaggedArray& array, const RowContext& rows,
                   int64_t row) const {
    const std::optional<int> axes = axes_in(cell);
    if (!axes) return "it holds more than lists and numbers";
    if (*axes > kMaxArrayAxes) return fmt::format("it has over {} axes", kMaxArrayAxes);
    const bool flat = *axes == 1 && to_.kind != Kind::kNested;
    if (flat || layout_.shape.empty()) {
      own.shape.assign(*axes, kAnyExtent);
    } else {
      own.shape = layout_.shape;
    }
    if (const auto overflow = array.read(cell, own))
      fail_overflow(to_, *overflow, rows.locate(row), own.dtype);
    if (to_.kind != Kind::kNested && array.has_null_list()) return "one of its lists is null";
    return array.misfit();
  }

  Field layout_;
  Field to_;
};

[[noreturn]] void fail_other_shape(const Field& from, const Field& to) {
  fail<ArgumentError>(
      "cannot cast column '{}', which is {}, to {}; only a flat list can be cut "
      "into another shape, in which only the first axis may vary",
      from.name, from.type_name(), to.type_name());
}

/// Whether some row of one layout could have the other's axes and extents too.
bool may_agree(const Field& one, const Field& other) {
  return std::ranges::equal(one.shape, other.shape, [](int64_t first, int64_t second) {
    return first == second || first == kAnyExtent || second == kAnyExtent;
  });
}

}  // namespace

NodePtr reshape_node(const NodePtr& input, const Field& layout) {
  NodePtr numbers = cast_node(input, layout.dtype);
  Field field = array_type(layout, layout.shape);
  field.name = input->field.name;
  if (field.type_name() == numbers->field.type_name()) return numbers;
  const Field own = numbers_layout(input->field).value();
  if (field.kind == Kind::kNested || (own.shape.size() > 1 && !may_agree(own, layout)))
    fail_other_shape(input->field, field);
  return derive({.field = field,
                 .cell_bytes = numbers->cell_bytes,
                 .lineage = Lineage{.classes = input->lineage.classes},
                 .transform = std::make_shared<Reshaper>(numbers->field, field),
                 .inputs = {numbers}},
                "reshape");
}

NodePtr nested_cast_node(const NodePtr& input, Field layout) {
  const std::optional<Field> own = numbers_layout(input->field);
  layout.name = input->field.name;
  if (own && layout.shape.empty()) layout.shape = own->shape;
  const Field field = layout.shape.empty()
                          ? Field{.name = layout.name,
                                  .kind = Kind::kNested,
                                  .stored_type = fmt::format("nested {}", name_of(layout.dtype))}
                          : array_type(layout, layout.shape);
  if (field == input->field) return input;
  if (own && !may_agree(*own, layout)) fail_other_shape(input->field, field);
  if (field.kind == Kind::kNested && layout.dtype == DType::kBFloat16) {
    fail<ArgumentError>(
        "bfloat16 needs a shape in which only the first axis varies; cast column "
        "'{}' to one, such as 'bfloat16[?, 4]', or to float32",
        field.name);
  }
  const int64_t width = own ? size_of(own->dtype) : 8;
  return derive({.field = field,
                 .cell_bytes = input->cell_bytes * size_of(layout.dtype) / width,
                 .lineage = Lineage{.classes = input->lineage.classes},
                 .transform = std::make_shared<NestedCaster>(layout, field),
                 .inputs = {input}},
                "cast");
}

NodePtr layout_cast_node(const NodePtr& input, const Field& layout) {
  if (input->field.kind == Kind::kNested) return nested_cast_node(input, layout);
  return layout.shape.empty() ? cast_node(input, layout.dtype) : reshape_node(input, layout);
}

std::string advice_for_nested(const Field& field) {
  const std::vector<int64_t> shape = numbers_layout(field).value_or(Field()).shape;
  if (!shape.empty() && shape.front() != kAnyExtent) {
    return "Only the first axis may vary: transpose the array in a map(), as with x.T, so that the "
           "varying axis comes first";
  }
  return fmt::format(
      "State the shape first: for items of 4 numbers, cast('{}', 'float32[?, 4]'){}. Only the "
      "first "
      "axis may vary; if another does, transpose or pad the array in a map()",
      field.name, shape.size() > 1 ? "" : ", and for single numbers, 'float32[?]'");
}

}  // namespace headrace::dataset
