#include "dataset/gaps.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

namespace headrace::dataset {
namespace {

/// The column that a null came from, through casts and stacks.
const std::string& origin_of(const Node& node, int64_t value) {
  if (node.transform && node.transform->output_count() > 1) return node.field.name;
  for (const NodePtr& input : node.inputs) {
    if (node.inputs.size() == 1 || value < input->field.row_values())
      return origin_of(*input, value);
    value -= input->field.row_values();
  }
  return node.field.name;
}

}  // namespace

std::vector<const MissingValue*> gaps_where(const Column& column, bool damaged, bool null) {
  std::vector<const MissingValue*> gaps;
  for (const MissingValue& gap : column.gaps) {
    if (gap.damage.empty() ? null : damaged) gaps.push_back(&gap);
  }
  std::ranges::sort(gaps, {},
                    [](const MissingValue* gap) { return std::tuple(gap->row, gap->value); });
  return gaps;
}

void report_gaps(const Column& column, const Node& node, bool nulls_too, const RowContext& rows) {
  for (const MissingValue* gap : gaps_where(column, /*damaged=*/true, nulls_too)) {
    if (rows.bad.has(gap->row)) continue;
    if (gap->explained) {
      rows.bad.add(gap->row, gap->damage);
      continue;
    }
    const std::string& name = origin_of(node, gap->value);
    const std::string place = rows.locate(gap->row);
    rows.bad.add(
        gap->row,
        gap->damage.empty()
            ? fmt::format("column '{}' is null in {}; give it a value with fill_null(), before any "
                          "other use or cache(), or leave it out with select()",
                          name, place)
            : fmt::format("cannot read column '{}' in {}: {}", name, place, gap->damage));
  }
}

}  // namespace headrace::dataset
