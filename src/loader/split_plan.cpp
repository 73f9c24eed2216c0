#include "loader/split_plan.h"

#include "dataset/records/narrowing.h"

namespace headrace::loader {

SplitPlan::SplitPlan(const Plan& plan, formats::SourcePtr source, bool skip_bad_rows, uint64_t seed,
                     bool narrow)
    : after_shuffle(dataset::Executor::after_shuffle(plan.columns)),
      early(dataset::make_pipeline(
          std::move(source),
          dataset::Executor::whole(narrow ? dataset::with_narrow_storage(after_shuffle.inputs())
                                          : after_shuffle.inputs()),
          skip_bad_rows, seed)) {
  if (early.executor.writes_reasons()) after_shuffle = after_shuffle.reading_reasons();
}

}  // namespace headrace::loader
