#include "dataset/logical/define_op.h"
#include "dataset/transforms/arithmetic.h"
#include "dataset/verbs/pad.h"

namespace headrace::dataset {

struct Log1p {
  std::string column;

  void apply(Plan& plan) const {
    const NodePtr input = plan.column(column);
    require_unpadded("log1p", input->field);
    plan.replace(input, log1p_node(input));
  }
};
HEADRACE_FIELDS(Log1p, column)
HEADRACE_OP(Log1p)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::log1p(const std::string& column) const {
  return dataset::extend_with(*this, dataset::Log1p{column});
}

}  // namespace headrace
