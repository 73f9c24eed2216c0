#include "loader/split_plan.h"

#include <algorithm>

#include "dataset/records/narrowing.h"

namespace headrace::loader {
namespace {

/// The two programs read the same columns, but perhaps in another order.
dataset::ScanPipeline early_part(const Plan& plan, const dataset::Executor& after_shuffle,
                                 dataset::Projection input, bool skip_bad_rows, uint64_t seed) {
  const std::vector<dataset::NodePtr> given = dataset::Executor::whole(plan.columns).inputs();
  dataset::Executor early =
      dataset::Executor::whole(dataset::with_narrow_storage(after_shuffle.inputs()));
  std::vector<int> columns;
  for (const dataset::NodePtr& node : early.inputs())
    columns.push_back(input.columns[std::ranges::find(given, node) - given.begin()]);
  if (input.reasons) columns.push_back(input.columns.back());
  input.columns = std::move(columns);
  return make_pipeline(std::move(input), std::move(early), skip_bad_rows, seed);
}

}  // namespace

dataset::ScanPipeline make_pipeline(dataset::Projection input, dataset::Executor executor,
                                    bool skip_bad_rows, uint64_t seed) {
  const bool gaps = std::ranges::any_of(
      input.columns, [&](int column) { return input.source->may_have_gaps(column); });
  if (input.reasons) executor = executor.reading_reasons();
  if (skip_bad_rows && (gaps || input.reasons || executor.finds_bad_rows()))
    executor = executor.writing_reasons();
  return {std::move(input), std::move(executor), seed};
}

SplitPlan::SplitPlan(const Plan& plan, dataset::Projection input, bool skip_bad_rows, uint64_t seed)
    : after_shuffle(dataset::Executor::after_shuffle(plan.columns)),
      early(early_part(plan, after_shuffle, std::move(input), skip_bad_rows, seed)) {
  if (early.executor.writes_reasons()) after_shuffle = after_shuffle.reading_reasons();
}

}  // namespace headrace::loader
