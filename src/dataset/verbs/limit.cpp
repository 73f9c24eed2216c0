#include "core/fail.h"
#include "dataset/logical/define_op.h"
#include "dataset/mix/mixture.h"
#include "formats/views/repeat_source.h"

namespace headrace::dataset {

struct Limit {
  int64_t rows = 0;

  void apply(Plan& plan) const {
    if (rows < 0) fail<ArgumentError>("limit takes 0 rows or more, not {}", rows);
    if (plan.mixture) {
      if (rows == 0) fail<ArgumentError>("an epoch of a mix needs at least one row");
      auto shorter = std::make_shared<Mixture>(*plan.mixture);
      shorter->epoch_rows = std::min(rows, shorter->epoch_rows);
      plan.mixture = std::move(shorter);
      return;
    }
    plan.add_view([kept = std::min(rows, plan.rows())](formats::SourcePtr source) {
      return formats::repeat_source(std::move(source), kept);
    });
  }
};
HEADRACE_FIELDS(Limit, rows)
HEADRACE_OP(Limit)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::limit(int64_t rows) const {
  return dataset::extend_with(*this, dataset::Limit{rows});
}

}  // namespace headrace
