#include "dataset/records/narrowing.h"

#include <numeric>

#include "core/fail.h"
#include "dataset/records/narrow_packer.h"
#include "dataset/transforms/stack.h"

namespace headrace::dataset {
namespace {

/// Packs the inputs of a `stack` straight into narrow rows, without making the float32 matrix.
class Narrow : public ColumnTransform {
 public:
  Narrow(std::vector<NarrowPacker::Input> inputs, std::string name)
      : packer_(std::move(inputs)), name_(std::move(name)) {}

  void compute(std::span<const Column* const> inputs, Column& out,
               const RowContext& rows) const override {
    std::vector<const std::byte*> columns;
    columns.reserve(inputs.size());
    for (const Column* input : inputs) columns.push_back(input->values.data());
    if (const auto misfit = packer_.pack(columns, rows.size(), out.values.data())) {
      fail<DataError>(
          "a column of '{}' holds a value in {} that is outside the range which the file's "
          "statistics give; write the file again",
          name_, rows.locate(*misfit));
    }
  }

 private:
  NarrowPacker packer_;
  std::string name_;
};

NodePtr narrow_node(const Node& stack, int64_t bytes) {
  std::vector<NodePtr> inputs;
  std::vector<NarrowPacker::Input> shapes;
  auto width = stack.value_widths.begin();
  for (const NodePtr& input : stack.inputs) {
    const int64_t values = input->field.row_values();
    if (values == 0) continue;
    inputs.push_back(cast_node(input, *width < 4 ? DType::kInt64 : DType::kFloat32));
    shapes.push_back({*width, values});
    width += values;
  }
  return derive({.field = Field{.name = stack.field.name, .shape = {bytes}},
                 .narrowed_widths = stack.value_widths,
                 .transform = std::make_shared<Narrow>(std::move(shapes), stack.field.name),
                 .inputs = std::move(inputs)},
                "narrow " + std::string(stack.value_widths.begin(), stack.value_widths.end()));
}

}  // namespace

std::vector<NodePtr> with_narrow_storage(std::vector<NodePtr> columns) {
  for (NodePtr& column : columns) {
    const std::vector<uint8_t>& widths = column->value_widths;
    const int64_t bytes = std::accumulate(widths.begin(), widths.end(), int64_t{0});
    const bool worthwhile = widths.size() >= 4 && 4 * bytes <= 3 * column->cell_bytes;
    if (column->after_shuffle || column->field.dtype != DType::kFloat32 || !worthwhile) continue;
    column = narrow_node(*column, bytes);
  }
  return columns;
}

}  // namespace headrace::dataset
