#include "dataset/verbs/pad.h"

#include <algorithm>

#include "core/column/cells.h"
#include "core/column/scalar_value.h"
#include "core/fail.h"
#include "dataset/logical/define_op.h"
#include "dataset/transforms/reshape.h"

namespace headrace::dataset {
namespace {

class Padder : public ColumnTransform {
 public:
  Padder(Field list, int64_t length, const PadOptions& options)
      : list_(std::move(list)), length_(length), truncate_(options.truncate) {
    const std::vector<std::byte> number = stored_number(options.value, list_, "pad");
    for (int64_t i = 0; i < length * list_.row_values(); ++i) {
      blank_row_.insert(blank_row_.end(), number.begin(), number.end());
    }
  }

  void compute(std::span<const Column* const> inputs, Column& out,
               const RowContext& rows) const override {
    std::byte* to = out.values.data();
    for (int64_t row = 0; row < rows.size(); ++row) {
      const Cell cell = inputs[0]->cells[row];
      if (cell.size() > blank_row_.size() && !truncate_ && !rows.bad.has(row)) {
        fail<DataError>(
            "column '{}' has {} items in {}, and is padded to {}; pad it to more, or pass "
            "truncate=True",
            list_.name, std::ssize(cell) / list_.row_bytes(), rows.locate(row), length_);
      }
      const size_t kept = std::min(cell.size(), blank_row_.size());
      to = std::ranges::copy(cell.first(kept), to).out;
      to = std::ranges::copy(Cell(blank_row_).subspan(kept), to).out;
    }
  }

 private:
  Field list_;
  int64_t length_;
  bool truncate_;
  std::vector<std::byte> blank_row_;
};

NodePtr pad_node(const NodePtr& input, int64_t length, const PadOptions& options) {
  Field field = input->field;
  require_paddable(field);
  if (const int64_t most = kGiB / field.row_bytes(); length < 1 || length > most) {
    fail<ArgumentError>("pad takes a length from 1 to {}, not {}", most, length);
  }
  field.kind = Kind::kArray;
  field.verbatim = false;
  field.pad_value.reset();
  field.shape.insert(field.shape.begin(), length);
  return derive({.field = field,
                 .vocabulary = input->vocabulary,
                 .lineage = Lineage{.classes = input->lineage.classes,
                                    .logical_types = input->lineage.logical_types,
                                    .filled = true},
                 .transform = std::make_shared<Padder>(input->field, length, options),
                 .inputs = {input}},
                fmt::format("pad {} {}", to_string(options.value), options.truncate));
}

}  // namespace

void require_paddable(const Field& field) {
  if (field.kind == Kind::kNested) {
    fail<ArgumentError>("pad needs to know the shape of an item, but column '{}' is {}. {}",
                        field.name, field.type_name(), advice_for_nested(field));
  }
  if (field.kind != Kind::kList) {
    fail<ArgumentError>("pad needs lists of numbers, but column '{}' is {}{}", field.name,
                        field.type_name(),
                        lists_cells(field.kind) ? "; use lookup() or hash() first" : "");
  }
}

void require_unpadded(std::string_view verb, const Field& field) {
  if (!field.pad_value) return;
  fail<ArgumentError>(
      "column '{0}' is padded only in whole batches, so {1} would not see the padding. Call pad() "
      "after {1}()",
      field.name, verb);
}

struct Pad {
  std::string column;
  int64_t length = 1;
  PadOptions options;

  void apply(Plan& plan) const {
    const NodePtr input = plan.column(column);
    plan.replace(input, pad_node(input, length, options));
  }
};
HEADRACE_FIELDS(Pad, column, length, options)
HEADRACE_OP(Pad)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::pad(const std::string& column, int64_t length, const PadOptions& options) const {
  return dataset::extend_with(*this, dataset::Pad{column, length, options});
}

}  // namespace headrace
