#include <set>

#include "core/fail.h"
#include "dataset/logical/define_op.h"

namespace headrace::dataset {

struct Select {
  std::vector<std::string> columns;

  void apply(Plan& plan) const {
    if (columns.empty()) fail<ArgumentError>("select needs at least one column");
    plan.columns = plan.named(columns);
    std::set<NodePtr> seen;
    for (const NodePtr& node : plan.columns) {
      if (!seen.insert(node).second)
        fail<ArgumentError>("select names '{}' twice", node->field.name);
    }
    plan.hidden.clear();
  }
};
HEADRACE_FIELDS(Select, columns)
HEADRACE_OP(Select)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::select(const std::vector<std::string>& columns) const {
  return dataset::extend_with(*this, dataset::Select{columns});
}

}  // namespace headrace
