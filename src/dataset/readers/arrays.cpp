#include "dataset/logical/define_op.h"
#include "formats/memory/array_source.h"

namespace headrace::dataset {

struct FromArrays {
  Schema schema;
  std::vector<Buffer> values;

  void apply(Plan& plan) const {
    plan.set_source(formats::array_source(schema, values));
    plan.holds_rows = true;
  }
};
HEADRACE_FIELDS(FromArrays, schema, values)
HEADRACE_OP(FromArrays)

}  // namespace headrace::dataset

namespace headrace {

Dataset from_arrays(const Schema& schema, const std::vector<Buffer>& values) {
  return dataset::read_with(dataset::FromArrays{schema, values});
}

}  // namespace headrace
