#include <set>

#include "core/fail.h"
#include "dataset/logical/define_op.h"
#include "dataset/transforms/stack.h"

namespace headrace::dataset {

struct Stack {
  std::string name;
  std::vector<std::string> columns;
  std::optional<DType> dtype;

  void apply(Plan& plan) const {
    const std::vector<NodePtr> inputs = plan.named(columns);
    const NodePtr node = stack_node(name, inputs, dtype);
    const std::set<NodePtr> consumed(inputs.begin(), inputs.end());
    std::vector<NodePtr> kept;
    for (const NodePtr& column : plan.columns) {
      if (!consumed.contains(column) && column->field.name == name)
        fail<ArgumentError>("there is a column '{}' already; give the stack another name", name);
      (consumed.contains(column) ? plan.hidden : kept).push_back(column);
    }
    kept.push_back(node);
    plan.columns = std::move(kept);
  }
};
HEADRACE_FIELDS(Stack, name, columns, dtype)
HEADRACE_OP(Stack)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::stack(const std::string& name, const std::vector<std::string>& columns,
                       std::optional<DType> dtype) const {
  return dataset::extend_with(*this, dataset::Stack{name, columns, dtype});
}

}  // namespace headrace
