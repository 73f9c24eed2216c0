#include <algorithm>
#include <map>
#include <mutex>

#include "core/host.h"
#include "core/progress.h"
#include "core/thread/cancellation.h"
#include "core/thread/parallel_for.h"
#include "dataset/plan.h"
#include "dataset/plan_source.h"
#include "headrace/inspect.h"

namespace headrace {

VerifyResult verify(const Dataset& dataset, int64_t max_listed) {
  const Plan& plan = *dataset.plan();
  dataset::require_readable(plan.columns);
  const formats::Manifest& manifest = plan.source->manifest();
  const auto executor = std::make_shared<dataset::Executor>(dataset::Executor::whole(plan.columns));
  const int64_t tile_rows = std::clamp<int64_t>(kMiB / (executor->working_bytes() + 1), 1, 8192);
  const BufferPool pool(64 * kMiB);
  std::mutex mutex;
  VerifyResult result;
  std::map<int64_t, BadRow> first;
  const auto add = [&](const BadRow& row) {
    const std::scoped_lock lock(mutex);
    result.bad_rows += row.rows;
    first.emplace(row.id, row);
    if (std::ssize(first) > max_listed) first.erase(std::prev(first.end()));
  };
  Progress progress("verifying " + manifest.title, manifest.rows(), "rows");
  const auto verify_block = [&](int64_t block, int /*worker*/) {
    Range ids = manifest.block_ids(block);
    try {
      const auto scanner = dataset::plan_scanner(*plan.source, executor, ids, pool);
      while (ids.size() > 0) {
        check_cancelled();
        const int64_t rows = std::min(tile_rows, ids.size());
        std::vector<Column> columns(plan.columns.size());
        scanner->next(rows, columns);
        for (const MissingValue& gap : columns.at(0).gaps)
          add({ids.begin + gap.row, 1, gap.damage});
        ids.begin += rows;
      }
    } catch (const DataError& error) {
      add({ids.begin, ids.size(), error.what()});
    }
    progress.add(manifest.block_ids(block).size());
  };
  parallel_for(manifest.blocks(), std::max(usable_cpus(), manifest.remote ? 16 : 1), verify_block);
  for (auto& [id, row] : first) result.first.push_back(std::move(row));
  return result;
}

}  // namespace headrace
