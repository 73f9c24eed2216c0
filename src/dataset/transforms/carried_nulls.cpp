#include "dataset/transforms/carried_nulls.h"

#include <algorithm>

#include "core/column/cells.h"
#include "dataset/executor.h"
#include "dataset/gaps.h"

namespace headrace::dataset {
namespace {

void copy_without_gaps(const Column& from, Column& to) {
  std::ranges::copy(from.values.as<const std::byte>(), to.values.data());
  to.cells = from.cells;
  to.owners = from.owners;
}

/// Its second output has, for each row, the `MissingValue::value` of each null.
class NullSplitter : public Transform {
 public:
  [[nodiscard]] size_t output_count() const override { return 2; }
  [[nodiscard]] bool takes_nulls() const override { return true; }

  void apply(std::span<const Column* const> inputs, std::span<Column* const> outputs,
             const RowContext& rows) const override {
    if (outputs[0] != nullptr) copy_without_gaps(*inputs[0], *outputs[0]);
    if (outputs[1] == nullptr) return;
    const auto nulls = gaps_where(*inputs[0], /*damaged=*/false, /*null=*/true);
    auto next = nulls.begin();
    CellWriter cells(rows.pool);
    for (int64_t row = 0; row < rows.size(); ++row) {
      for (; next != nulls.end() && (*next)->row == row; ++next)
        cells.append(std::as_bytes(std::span(&(*next)->value, 1)));
      cells.close_cell();
    }
    cells.finish(*outputs[1]);
  }
};

class NullJoiner : public ColumnTransform {
 public:
  void compute(std::span<const Column* const> inputs, Column& out,
               const RowContext& rows) const override {
    copy_without_gaps(*inputs[0], out);
    for (int64_t row = 0; row < rows.size(); ++row) {
      const Cell nulls = inputs[1]->cells[row];
      for (size_t at = 0; at < nulls.size(); at += sizeof(int64_t))
        out.gaps.push_back({row, load_unaligned<int64_t>(&nulls[at])});
    }
  }

  // A plan that skips bad rows must expect the nulls that it brings back.
  [[nodiscard]] bool finds_bad_rows() const override { return true; }
};

/// Starts a node that has the same values as `node`.
Node same_values(const Node& node) {
  return {.field = node.field,
          .cell_bytes = node.cell_bytes,
          .vocabulary = node.vocabulary,
          .lineage = Lineage{.classes = node.lineage.classes,
                             .logical_types = node.lineage.logical_types}};
}

}  // namespace

std::optional<CarriedNulls> split_nulls(const NodePtr& input, const formats::Source& source) {
  if (!input->field.verbatim || input->field.kind == Kind::kNested) return std::nullopt;
  return split_any_nulls(input, source);
}

std::optional<CarriedNulls> split_any_nulls(const NodePtr& input, const formats::Source& source) {
  const Executor executor = Executor::whole({input});
  const auto has_gaps = [&](int column) { return source.may_have_gaps(column); };
  if (!executor.finds_bad_rows() && std::ranges::none_of(executor.source_columns(), has_gaps))
    return std::nullopt;
  Node values = same_values(*input);
  values.transform = std::make_shared<NullSplitter>();
  values.inputs = {input};
  Node nulls{.field = Field{input->field.name, Kind::kBytes},
             .cell_bytes = 2,
             .transform = values.transform,
             .inputs = {input},
             .output = 1};
  return CarriedNulls{derive(std::move(values), "without nulls"),
                      derive(std::move(nulls), "nulls")};
}

NodePtr joined_nulls(const CarriedNulls& carried, bool after_shuffle) {
  Node node = same_values(*carried.values);
  node.transform = std::make_shared<NullJoiner>();
  node.inputs = {carried.values, carried.nulls};
  node.after_shuffle = after_shuffle;
  auto joined = std::make_shared<Node>(*derive(std::move(node), "with nulls"));
  joined->lineage = carried.values->lineage;
  return joined;
}

}  // namespace headrace::dataset
