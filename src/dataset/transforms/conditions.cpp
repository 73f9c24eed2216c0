#include "dataset/transforms/conditions.h"

#include <algorithm>

#include "core/column/cells.h"
#include "dataset/logical/plan_json.h"
#include "formats/views/predicate.h"

namespace headrace::dataset {
namespace {

struct ColumnTest {
  formats::Predicate predicate;
  Field field;
  size_t input;

  [[nodiscard]] std::vector<uint8_t> run(const Column& column, int64_t rows) const {
    const int64_t width = size_of(field.dtype);
    std::vector<uint8_t> passed(rows);
    for (int64_t row = 0; row < rows; ++row) {
      passed[row] = static_cast<uint8_t>(
          field.ragged()
              ? predicate.passes(text_of(column.cells[row]))
              : predicate.passes(load_exact(column.values.data() + (row * width), field.dtype)));
    }
    for (const MissingValue& gap : column.gaps)
      passed[gap.row] = static_cast<uint8_t>(predicate.passes_null());
    return passed;
  }
};

class Conditions : public ColumnTransform {
 public:
  explicit Conditions(std::vector<std::vector<ColumnTest>> alternatives)
      : alternatives_(std::move(alternatives)) {}

  [[nodiscard]] bool takes_nulls() const override { return true; }

  void compute(std::span<const Column* const> inputs, Column& out,
               const RowContext& rows) const override {
    const std::span<uint8_t> kept = out.values.as<uint8_t>();
    std::ranges::fill(kept, 0);
    for (const std::vector<ColumnTest>& tests : alternatives_) {
      std::vector<uint8_t> all(rows.size(), 1);
      for (const ColumnTest& test : tests)
        std::ranges::transform(all, test.run(*inputs[test.input], rows.size()), all.begin(),
                               std::bit_and());
      std::ranges::transform(kept, all, kept.begin(), std::bit_or());
    }
  }

 private:
  std::vector<std::vector<ColumnTest>> alternatives_;
};

}  // namespace

NodePtr conditions_node(const Plan& plan, const Filters& filters) {
  std::vector<NodePtr> inputs;
  std::vector<std::vector<ColumnTest>> alternatives;
  for (const std::vector<Condition>& conditions : filters) {
    std::vector<ColumnTest>& tests = alternatives.emplace_back();
    for (const Condition& condition : conditions) {
      const NodePtr node = plan.column(condition.column);
      const size_t input = std::ranges::find(inputs, node) - inputs.begin();
      if (input == inputs.size()) inputs.push_back(node);
      tests.push_back({formats::Predicate(condition, node->field), node->field, input});
    }
  }
  return derive({.field = Field{.dtype = DType::kBool},
                 .transform = std::make_shared<Conditions>(std::move(alternatives)),
                 .inputs = std::move(inputs)},
                "conditions " + to_cbor(to_json(filters)));
}

}  // namespace headrace::dataset
