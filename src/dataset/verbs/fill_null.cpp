#include <algorithm>

#include "core/column/cells.h"
#include "core/column/ragged_array.h"
#include "core/column/scalar_value.h"
#include "core/fail.h"
#include "dataset/gaps.h"
#include "dataset/logical/define_op.h"
#include "formats/values/text_parsing.h"

namespace headrace::dataset {
namespace {

class NullFiller : public ColumnTransform {
 public:
  NullFiller(Field field, const Value& value, bool fills_empty_text)
      : field_(std::move(field)), fills_empty_text_(fills_empty_text) {
    if (field_.kind == Kind::kArray || field_.kind == Kind::kList) {
      filler_ = stored_number(value, field_, "fill_null");
      return;
    }
    const std::string& text = text_for(value, field_, "fill_null");
    if ((field_.kind == Kind::kString || field_.kind == Kind::kStringList) &&
        !formats::is_utf8(text)) {
      fail<ArgumentError>("fill_null: column '{}' is text, and the value is not UTF-8",
                          field_.name);
    }
    filler_.assign(cell_of(text).begin(), cell_of(text).end());
  }

  [[nodiscard]] bool takes_nulls() const override { return true; }
  [[nodiscard]] bool maps_values() const override { return true; }

  void compute(std::span<const Column* const> inputs, Column& out,
               const RowContext& rows) const override {
    const Column& in = *inputs[0];
    if (!field_.ragged()) {
      std::ranges::copy(in.values.as<const std::byte>(), out.values.data());
      for (const MissingValue& gap : in.gaps)
        fill_numbers(gap, out.values.data() + (gap.row * field_.row_bytes()));
      return;
    }
    out.cells = in.cells;
    out.owners = in.owners;
    if (fills_empty_text_) std::ranges::replace_if(out.cells, &Cell::empty, Cell(filler_));
    if (field_.kind == Kind::kString || field_.kind == Kind::kBytes) {
      for (const MissingValue& gap : in.gaps) {
        if (gap.damage.empty()) out.cells[gap.row] = filler_;
      }
      return;
    }
    const std::vector<const MissingValue*> nulls = gaps_where(in, /*damaged=*/false, /*null=*/true);
    for (auto first = nulls.begin(); first != nulls.end();) {
      const int64_t row = (*first)->row;
      const auto last = std::find_if(first, nulls.end(),
                                     [&](const MissingValue* gap) { return gap->row != row; });
      if ((*first)->value != MissingValue::kWholeRow) {
        const Column list = filled_list(in.cells[row], {first, last}, rows.pool);
        out.cells[row] = list.cells[0];
        out.owners.push_back(list.owners[0]);
      }
      first = last;
    }
  }

 private:
  void fill_numbers(const MissingValue& gap, std::byte* row) const {
    const Range values = gap.value == MissingValue::kWholeRow ? Range{0, field_.row_values()}
                                                              : Range{gap.value, gap.value + 1};
    for (int64_t i = values.begin; i < values.end; ++i)
      std::ranges::copy(filler_, row + (i * std::ssize(filler_)));
  }

  [[nodiscard]] Column filled_list(Cell list, std::span<const MissingValue* const> nulls,
                                   const BufferPool& pool) const {
    CellWriter cells(pool);
    if (field_.kind == Kind::kList) {
      std::byte* const numbers = cells.extend(std::ssize(list));
      std::ranges::copy(list, numbers);
      for (const MissingValue* gap : nulls) fill_numbers(*gap, numbers);
    } else {
      int64_t index = 0;
      for_each_item(list, [&](Cell item) {
        const bool null = !nulls.empty() && nulls.front()->value == index;
        cells.append_item(null ? filler_ : item);
        if (null) nulls = nulls.subspan(1);
        ++index;
      });
    }
    cells.close_cell();
    Column column;
    cells.finish(column);
    return column;
  }

  Field field_;
  bool fills_empty_text_;
  std::vector<std::byte> filler_;
};

/// Fills the nulls in lists of lists of numbers.
class NestedNullFiller : public ColumnTransform {
 public:
  NestedNullFiller(Field layout, const Value& value)
      : layout_(std::move(layout)), filler_(stored_number(value, layout_, "fill_null")) {}

  [[nodiscard]] bool takes_nulls() const override { return true; }

  void compute(std::span<const Column* const> inputs, Column& out,
               const RowContext& rows) const override {
    CellWriter cells(rows.pool);
    RaggedArray array;
    for (const Cell cell : inputs[0]->cells) {
      array.read(cell, layout_);
      array.fill_nulls(filler_);
      array.write(cells);
      cells.close_cell();
    }
    cells.finish(out);
  }

 private:
  Field layout_;
  std::vector<std::byte> filler_;
};

std::shared_ptr<const Transform> filler_for(const Node& input, const Value& value) {
  const Field& field = input.field;
  if (const auto layout = numbers_layout(field); layout && field.kind == Kind::kNested)
    return std::make_shared<NestedNullFiller>(*layout, value);
  if (field.kind == Kind::kImage || field.kind == Kind::kNested ||
      field.kind == Kind::kUnsupported) {
    fail<ArgumentError>("fill_null cannot fill column '{}', which is {}{}", field.name,
                        field.type_name(),
                        field.kind == Kind::kNested
                            ? "; if it holds numbers, cast() it to a shape such as 'float32[?, 4]'"
                            : "");
  }
  return std::make_shared<NullFiller>(
      field, value, field.kind == Kind::kString && input.lineage.csv_text && !input.lineage.mapped);
}

NodePtr fill_null_node(const NodePtr& input, const Value& value) {
  const Field& field = input->field;
  return derive({.field = field,
                 .cell_bytes = input->cell_bytes,
                 .vocabulary = input->vocabulary,
                 .lineage = Lineage{.classes = input->lineage.classes,
                                    .logical_types = input->lineage.logical_types,
                                    .filled = true},
                 .transform = filler_for(*input, value),
                 .inputs = {input}},
                fmt::format("fill_null {} {}", value.index(), to_string(value)));
}

}  // namespace

struct FillNull {
  std::string column;
  Value value;

  void apply(Plan& plan) const {
    const NodePtr input = plan.column(column);
    plan.replace(input, fill_null_node(input, value));
  }
};
HEADRACE_FIELDS(FillNull, column, value)
HEADRACE_OP(FillNull)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::fill_null(const std::string& column, const Value& value) const {
  return dataset::extend_with(*this, dataset::FillNull{column, value});
}

}  // namespace headrace
