#include <set>

#include "core/fail.h"
#include "dataset/executor.h"
#include "dataset/logical/define_op.h"

namespace headrace::dataset {
namespace {

/// Arrays that are never read may differ when a run resumes. The hashes line up with the source's
/// columns only until a cache, a concat or a pack numbers those anew.
void forget_unread_arrays(Plan& plan) {
  if (plan.open_stores || plan.logical.reader->name() != "FromArrays") return;
  if (std::ranges::count(plan.logical.verbs, "Pack", &Op::name) > 0) return;
  decltype(plan.array_hashes) kept(plan.array_hashes.size());
  for (const int column : Executor::whole(plan.columns).source_columns())
    kept.at(column) = plan.array_hashes.at(column);
  plan.array_hashes = std::move(kept);
}

}  // namespace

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
    forget_unread_arrays(plan);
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
