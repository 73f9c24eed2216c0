#include "dataset/logical/define_op.h"
#include "dataset/transforms/arithmetic.h"
#include "dataset/verbs/pad.h"

namespace headrace::dataset {

struct Scale {
  std::string column;
  double factor = 1;
  double offset = 0;

  void apply(Plan& plan) const {
    const NodePtr input = plan.column(column);
    require_unpadded("scale", input->field);
    plan.replace(input, scale_node(input, factor, offset));
  }
};
HEADRACE_FIELDS(Scale, column, factor, offset)
HEADRACE_OP(Scale)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::scale(const std::string& column, double factor, double offset) const {
  return dataset::extend_with(*this, dataset::Scale{column, factor, offset});
}

}  // namespace headrace
