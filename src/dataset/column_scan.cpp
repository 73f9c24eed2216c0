#include "dataset/column_scan.h"

#include <algorithm>

#include "core/column/cells.h"
#include "core/fail.h"
#include "core/fingerprint.h"
#include "core/host.h"
#include "dataset/store/row_store.h"

namespace headrace::dataset {
namespace {

/// Opens the row stores that a loader of this plan will want, so that their work is done only once.
formats::SourcePtr open_costly_stores(const Plan& plan, const NodePtr& column,
                                      StageMetrics& metrics) {
  std::vector<NodePtr> nodes = plan.columns;
  std::erase_if(nodes, [](const NodePtr& node) { return node->field.kind == Kind::kUnsupported; });
  nodes.push_back(column);
  const std::vector<int> wanted = Executor::whole(nodes).source_columns();
  const int64_t memory = usable_memory_bytes() / 2;
  const auto open = [&](const ScanPipeline& pipeline) {
    const RowStore store =
        open_row_store(pipeline, {memory, memory, usable_cpus(), usable_cpus()}, metrics);
    pipeline.executor.stop_processes();
    return store.source;
  };
  return plan.open(wanted, {.skip_bad_rows = true, .open = open, .is_built = row_store_is_built});
}

}  // namespace

void scan_column(const Plan& plan, const NodePtr& column, const ColumnScanOptions& options,
                 const std::function<void(const Tile&, const ReasonOf&)>& visit) {
  if (plan.rows() == 0) return;
  StageMetrics metrics(nullptr);
  const Executor executor = Executor::whole({column});
  require_readable(executor.inputs());
  const formats::SourcePtr source =
      options.through_stores ? open_costly_stores(plan, column, metrics) : plan.source;
  const ScanPipeline pipeline = make_pipeline(source, executor, /*skip_bad_rows=*/true, /*seed=*/0)
                                    .within(usable_memory_bytes() / 2 / usable_cpus());
  const int64_t wanted =
      std::max<int64_t>(pipeline.reading_threads(usable_cpus()), executor.wanted_threads());
  const int64_t affordable = usable_memory_bytes() / 2 / pipeline.reader_bytes;
  const ParallelScan scan{
      .title = options.title,
      .threads =
          options.in_order ? 1 : static_cast<int>(std::clamp<int64_t>(affordable, 1, wanted))};
  const bool has_reasons = pipeline.executor.writes_reasons();
  scan.run(pipeline, metrics, [&](const Tile& tile) {
    visit(tile, [&](int64_t row) {
      return has_reasons ? text_of(tile.columns.back().cells[row]) : std::string_view();
    });
  });
  executor.stop_processes();
}

bool scan_is_worth_caching(const Plan& plan, const NodePtr& column) {
  // Without a version the entry could serve only the other copies of a pickled plan.
  if (column->lineage.unversioned && !plan.replaying) return false;
  if (column->after_shuffle || column->lineage.costly_cache) return true;
  const int64_t row_bytes = row_bytes_of(Executor::whole({column}).inputs());
  return plan.source->manifest().remote ||
         (!plan.holds_rows && plan.rows() >= storage::kMinCachedPassBytes / (row_bytes + 1));
}

Buffer index_of_rows(const Plan& plan, const NodePtr& column, std::string_view what,
                     std::string_view name, int64_t item_bytes,
                     const std::function<void(const Tile&, const ReasonOf&, const Buffer&)>& fill) {
  const std::string description = fmt::format("{} of '{}'", what, column->field.name);
  const auto build = [&] {
    Buffer index = allocate_buffer(plan.rows() * item_bytes);
    scan_column(plan, column,
                {.title = "reading " + description, .through_stores = column->lineage.costly_cache},
                [&](const Tile& tile, const ReasonOf& reason_of) {
                  fill(tile, reason_of,
                       index.slice(tile.ids.begin * item_bytes, tile.ids.size() * item_bytes));
                });
    return index;
  };
  if (plan.rows() == 0 || !scan_is_worth_caching(plan, column)) return build();
  Fingerprint key;
  key.add(name).add(plan.source->manifest().fingerprint).add(column->signature);
  key.add(plan.source->identity() + Executor::whole({column}).files_identity());
  Buffer index = storage::cached_index(key.hex(), description, build);
  if (index.size() != plan.rows() * item_bytes)
    fail<IoError>("the cache of {} is damaged; run `headrace cache clear`", description);
  return index;
}

}  // namespace headrace::dataset
