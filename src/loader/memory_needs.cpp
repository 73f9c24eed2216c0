#include "core/fail.h"
#include "dataset/store/row_store.h"
#include "headrace/inspect.h"
#include "loader/budget.h"
#include "loader/candidates.h"
#include "loader/check_options.h"

namespace headrace {
namespace {

/// Stands for a row store that has not been built. It cannot be read.
class UnbuiltStore : public formats::Source {
 public:
  explicit UnbuiltStore(const dataset::ScanPipeline& pipeline) {
    manifest_ = pipeline.manifest();
    manifest_.schema = dataset::schema_of(pipeline.executor.outputs());
    manifest_.cell_bytes.clear();
    for (const dataset::NodePtr& node : pipeline.executor.outputs())
      manifest_.cell_bytes.push_back(node->cell_bytes);
    manifest_.random_access = manifest_.stored = true;
    manifest_.remote = false;
  }

  [[nodiscard]] std::string identity() const override { return {}; }
  [[nodiscard]] std::string locate(int64_t /*id*/) const override { return {}; }
};

}  // namespace

std::vector<MemoryNeed> memory_needs(const Dataset& dataset, LoaderOptions options) {
  options.threads = options.prefetch = options.memory_bytes = 1;
  const OrderSpec order = loader::check_options(dataset, options).order;
  if (dataset.size() == 0) return {};
  if (dataset.plan()->mixture || options.group_by_length || !options.ramp.empty())
    fail<ArgumentError>("memory_needs does not know what a mix, group_by_length or a ramp needs");
  const Plan& plan = *dataset.plan();
  const int64_t world_size = options.world_size.value_or(1);
  const int64_t slices = divide_up(world_size, options.ranks_per_slice);
  const order::Schedule schedule{.rows = dataset.size(),
                                 .global_batch_size = options.global_batch_size.value_or(
                                     options.batch_size.value_or(1) * slices),
                                 .lanes = order.lanes,
                                 .drop_last = options.drop_last,
                                 .rank = options.rank.value_or(0),
                                 .world_size = world_size,
                                 .ranks_per_slice = options.ranks_per_slice};
  const dataset::Executor whole = dataset::Executor::whole(plan.columns);
  const loader::Budget budget(options, whole, schedule, std::nullopt);
  int64_t cached_bytes = 0;
  const auto count_store = [&](const dataset::ScanPipeline& pipeline) {
    cached_bytes += dataset::store_bytes(pipeline) + pipeline.reader_bytes;
    return std::make_shared<UnbuiltStore>(pipeline);
  };
  const bool skips = options.on_error == OnError::kSkip;
  const loader::SplitPlan split(
      plan, plan.open(whole.source_columns(), {skips, order.seed, count_store}), skips, order.seed);
  std::vector<MemoryNeed> needs;
  for (const loader::Candidate& candidate :
       loader::list_candidates({split, options, order, schedule})) {
    const int64_t bytes =
        budget.enough_bytes([&](int64_t total) { return cached_bytes + candidate.need(total); });
    // A later candidate is used only under a budget that is too small for the earlier ones.
    if (needs.empty() || bytes < needs.back().memory_bytes)
      needs.push_back({std::string(name_of(candidate.kind)), bytes, candidate.scratch_bytes});
  }
  return needs;
}

}  // namespace headrace
