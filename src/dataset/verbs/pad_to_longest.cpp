#include "core/column/scalar_value.h"
#include "core/fail.h"
#include "dataset/logical/define_op.h"
#include "dataset/verbs/pad.h"

namespace headrace::dataset {

struct PadToLongest {
  std::string column;
  Value value = int64_t{0};

  void apply(Plan& plan) const {
    const NodePtr input = plan.column(column);
    require_paddable(input->field);
    const std::vector<std::byte> stored = stored_number(value, input->field, "pad");
    const Exact exact = load_exact(stored.data(), input->field.dtype);
    const auto number = static_cast<double>(exact);
    if (number < exact || number > exact)
      fail<ArgumentError>("padding to the longest row takes a value that float64 holds exactly");
    auto marked = std::make_shared<Node>(*input);
    marked->field.pad_value = number;
    marked->field.verbatim = false;
    plan.replace(input, marked);
  }
};
HEADRACE_FIELDS(PadToLongest, column, value)
HEADRACE_OP(PadToLongest)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::pad_to_longest(const std::string& column, const Value& value) const {
  return dataset::extend_with(*this, dataset::PadToLongest{column, value});
}

}  // namespace headrace
