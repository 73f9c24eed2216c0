#include "loader/split_plan.h"

#include <algorithm>

#include "dataset/records/narrowing.h"

namespace headrace {
namespace {

/// The two programs read the same columns, but perhaps in another order.
Feed early_part(const Plan& plan, const Program& late, Input input, bool skip_bad_rows,
                uint64_t seed) {
  const std::vector<NodePtr> given = Program::whole(plan.columns).inputs();
  Program early = Program::whole(with_narrow_storage(late.inputs()));
  std::vector<int> columns;
  for (const NodePtr& node : early.inputs())
    columns.push_back(input.columns[std::ranges::find(given, node) - given.begin()]);
  if (input.reasons) columns.push_back(input.columns.back());
  input.columns = std::move(columns);
  return make_feed(std::move(input), std::move(early), skip_bad_rows, seed);
}

}  // namespace

Feed make_feed(Input input, Program program, bool skip_bad_rows, uint64_t seed) {
  const bool gaps = std::ranges::any_of(
      input.columns, [&](int column) { return input.source->may_have_gaps(column); });
  if (input.reasons) program = program.reading_reasons();
  if (skip_bad_rows && (gaps || input.reasons || program.finds_bad_rows()))
    program = program.writing_reasons();
  return {std::move(input), std::move(program), seed};
}

CutPlan::CutPlan(const Plan& plan, Input input, bool skip_bad_rows, uint64_t seed)
    : late(Program::late_part(plan.columns)),
      early(early_part(plan, late, std::move(input), skip_bad_rows, seed)) {
  if (early.program.writes_reasons()) late = late.reading_reasons();
}

}  // namespace headrace
