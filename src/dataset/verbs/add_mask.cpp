#include <algorithm>

#include "core/fail.h"
#include "dataset/logical/define_op.h"
#include "dataset/verbs/pad.h"

namespace headrace::dataset {
namespace {

/// All rows point into one run of ones.
class OneForEachItem : public ColumnTransform {
 public:
  explicit OneForEachItem(int64_t item_bytes) : item_bytes_(std::max<int64_t>(item_bytes, 1)) {}

  void compute(std::span<const Column* const> inputs, Column& out,
               const RowContext& rows) const override {
    const auto bytes_for = [&](auto cell) { return std::ssize(cell) / item_bytes_ * 8; };
    int64_t most = 0;
    for (const auto cell : inputs[0]->cells) most = std::max(most, bytes_for(cell));
    const Buffer ones = rows.pool.allocate(most);
    std::ranges::fill(ones.as<int64_t>(), 1);
    for (const auto cell : inputs[0]->cells) out.cells.emplace_back(ones.data(), bytes_for(cell));
    out.owners = {ones};
  }

 private:
  int64_t item_bytes_;
};

}  // namespace

struct AddMask {
  std::string column;
  std::string mask;

  void apply(Plan& plan) const {
    const NodePtr input = plan.column(column);
    require_paddable(input->field);
    const auto has_name = [&](const NodePtr& node) { return node->field.name == mask; };
    if (mask.empty() || std::ranges::any_of(plan.columns, has_name)) {
      fail<ArgumentError>(
          "the mask needs a new name, and '{}' is none. Pad a mask that the dataset has like any "
          "other column, or leave it out with select()",
          mask);
    }
    const int64_t item_bytes = input->field.row_bytes();
    // Lists that stay lists through the shuffle need not take their mask along.
    plan.columns.push_back(
        derive({.field = Field{.name = mask, .kind = Kind::kList, .dtype = DType::kInt64},
                .cell_bytes = input->cell_bytes / std::max<int64_t>(item_bytes, 1) * 8,
                .transform = std::make_shared<OneForEachItem>(item_bytes),
                .inputs = {input},
                .after_shuffle = input->field.pad_value.has_value()},
               "mask"));
  }
};
HEADRACE_FIELDS(AddMask, column, mask)
HEADRACE_OP(AddMask)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::add_mask(const std::string& column, const std::string& mask) const {
  return dataset::extend_with(*this, dataset::AddMask{column, mask});
}

}  // namespace headrace
