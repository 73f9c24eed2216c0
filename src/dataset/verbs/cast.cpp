#include "dataset/logical/define_op.h"
#include "dataset/transforms/stack.h"

namespace headrace::dataset {

struct Cast {
  std::string column;
  DType dtype = DType::kFloat32;

  void apply(Plan& plan) const {
    const NodePtr input = plan.column(column);
    plan.replace(input, cast_node(input, dtype));
  }
};
HEADRACE_FIELDS(Cast, column, dtype)
HEADRACE_OP(Cast)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::cast(const std::string& column, DType dtype) const {
  return dataset::extend_with(*this, dataset::Cast{column, dtype});
}

}  // namespace headrace
