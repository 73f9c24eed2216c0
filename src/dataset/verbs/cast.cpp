#include "core/column/ragged_array.h"
#include "core/fail.h"
#include "dataset/logical/define_op.h"
#include "dataset/transforms/reshape.h"

namespace headrace::dataset {

struct Cast {
  std::string column;
  DType dtype = DType::kFloat32;
  std::optional<std::string> type;  ///< In place of `dtype`, a name that may have a shape.

  void apply(Plan& plan) const {
    const NodePtr input = plan.column(column);
    const std::optional<Field> layout =
        type ? numbers_layout(parse_type(*type)) : Field{.dtype = dtype};
    if (!layout || !layout->time_type.empty()) {
      fail<ArgumentError>("cast gives numbers, such as 'float32' or 'float32[?, 4]', not '{}'",
                          type.value_or(""));
    }
    NodePtr output = layout_cast_node(input, *layout);
    const formats::LogicalTypes plain = {std::string(formats::kPlainType)};
    if (!output->lineage.logical_types.empty() && output->lineage.logical_types != plain) {
      // Decimals that are cast to the dtype as which they are read are plain numbers from here on.
      auto numbers = std::make_shared<Node>(*output);
      numbers->lineage.logical_types.clear();
      output = std::move(numbers);
    }
    plan.replace(input, output);
  }
};
HEADRACE_FIELDS(Cast, column, dtype, type)
HEADRACE_OP(Cast)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::cast(const std::string& column, DType dtype) const {
  return dataset::extend_with(*this, dataset::Cast{column, dtype});
}

Dataset Dataset::cast(const std::string& column, const std::string& type) const {
  return dataset::extend_with(*this, dataset::Cast{.column = column, .type = type});
}

}  // namespace headrace
