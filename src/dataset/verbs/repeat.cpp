#include "core/fail.h"
#include "dataset/logical/define_op.h"
#include "formats/views/repeat_source.h"

namespace headrace::dataset {

struct Repeat {
  int64_t times = 1;

  void apply(Plan& plan) const {
    const int64_t most = (int64_t{1} << 60) / std::max<int64_t>(plan.rows(), 1);
    if (times < 1 || times > most)
      fail<ArgumentError>("repeat takes from 1 to {} times, not {}", most, times);
    plan.add_view([rows = plan.rows() * times](formats::SourcePtr source) {
      return formats::repeat_source(std::move(source), rows);
    });
  }
};
HEADRACE_FIELDS(Repeat, times)
HEADRACE_OP(Repeat)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::repeat(int64_t times) const {
  return dataset::extend_with(*this, dataset::Repeat{times});
}

}  // namespace headrace
