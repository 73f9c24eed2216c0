#include "dataset/direct_scan.h"
#include "dataset/records/narrowing.h"
#include "dataset/store/row_store.h"
#include "headrace/inspect.h"
#include "loader/budget.h"
#include "loader/check_options.h"
#include "loader/strategy.h"
#include "shuffle/external/external_shuffle.h"
#include "shuffle/stream/read_ahead.h"
#include "shuffle/stream/window_stream.h"

namespace headrace {

std::vector<MemoryNeed> memory_needs(const Dataset& dataset, LoaderOptions options) {
  options.threads = options.prefetch = options.memory_bytes = 1;
  const OrderSpec order = loader::check_options(dataset, options);
  if (dataset.size() == 0) return {};
  const Plan& plan = *dataset.plan();
  const int64_t world_size = options.world_size.value_or(1);
  const order::Schedule schedule{.rows = dataset.size(),
                                 .global_batch_size = options.global_batch_size.value_or(
                                     options.batch_size.value_or(1) * world_size),
                                 .lanes = order.lanes,
                                 .drop_last = options.drop_last,
                                 .rank = options.rank.value_or(0),
                                 .world_size = world_size};
  const loader::Budget budget(options, dataset::Executor::whole(plan.columns),
                              schedule.slice_rows(), std::nullopt);
  const auto enough = [&](int64_t bytes) {
    return budget.enough_bytes([bytes](int64_t /*total*/) { return bytes; });
  };
  const formats::Manifest& manifest = plan.source->manifest();
  if (manifest.random_access && !manifest.remote && !plan.cached) return {{"direct", enough(0)}};

  const std::vector<dataset::NodePtr> stored =
      dataset::with_narrow_storage(dataset::Executor::after_shuffle(plan.columns).inputs());
  const dataset::Executor early = dataset::DirectScan(plan, stored).executor();
  const dataset::ScanPipeline pipeline({plan.source, early.source_columns()}, early, order.seed);
  const MemoryNeed in_memory{"row store",
                             enough(dataset::store_bytes(pipeline) + pipeline.reader_bytes)};
  if (plan.cached) return {in_memory};
  if (loader::reads_ahead(manifest, order.shuffle))
    return {{"read ahead", enough(shuffle::min_read_ahead_bytes(pipeline, schedule))}};
  if (order.shuffle != Shuffle::kGlobal)
    return {{"stream", enough(shuffle::min_stream_bytes(pipeline, schedule, order))}};
  const MemoryNeed on_disk{"scatter", budget.enough_bytes([&](int64_t total) {
                             return shuffle::min_scatter_bytes(
                                 pipeline, schedule,
                                 {options.scratch, options.buckets, options.epochs_ahead, total});
                           }),
                           pipeline.bytes_of(manifest.rows())};
  if (on_disk.memory_bytes >= in_memory.memory_bytes) return {in_memory};
  return {in_memory, on_disk};
}

}  // namespace headrace
