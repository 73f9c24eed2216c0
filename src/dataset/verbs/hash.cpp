#define XXH_INLINE_ALL  // Most keys are so short that a call would cost as much as the hash.
#include <xxhash.h>

#include "core/divider.h"
#include "core/require.h"
#include "dataset/logical/define_op.h"
#include "dataset/transforms/category_indices.h"
#include "dataset/verbs/pad.h"

namespace headrace::dataset {

struct Hash {
  std::string column;
  int64_t buckets = 1;

  void apply(Plan& plan) const {
    const NodePtr input = plan.column(column);
    require_unpadded("hash", input->field);
    require_categories("hash", input->field);
    require_at_least("buckets", buckets, 1);
    const auto bucket = [divider = Divider(buckets)](std::string_view key, int64_t /*row*/,
                                                     const RowContext& /*rows*/) {
      return divider.remainder(XXH3_64bits(key.data(), key.size()));
    };
    plan.replace(input, derive(indices_node(input, bucket), fmt::format("hash {}", buckets)));
  }
};
HEADRACE_FIELDS(Hash, column, buckets)
HEADRACE_OP(Hash)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::hash(const std::string& column, int64_t buckets) const {
  return dataset::extend_with(*this, dataset::Hash{column, buckets});
}

}  // namespace headrace
