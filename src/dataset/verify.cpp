#include <map>
#include <mutex>

#include "dataset/direct_scan.h"
#include "headrace/inspect.h"

namespace headrace {

VerifyResult verify(const Dataset& dataset, int64_t max_listed) {
  const Plan& plan = *dataset.plan();
  const dataset::DirectScan scan(plan, plan.columns);
  std::mutex mutex;
  VerifyResult verdict;
  std::map<int64_t, BadRow> first;
  const auto add = [&](const BadRow& row) {
    const std::scoped_lock lock(mutex);
    verdict.bad_rows += row.rows;
    first.emplace(row.id, row);
    if (std::ssize(first) > max_listed) first.erase(std::prev(first.end()));
  };
  scan.for_each_block("verifying " + plan.source->manifest().title, [&](Range ids) {
    int64_t next = ids.begin;
    try {
      scan.read(ids, [&](const dataset::RowContext& rows, std::span<const Column> /*columns*/) {
        for (const auto& [row, reason] : rows.bad.reasons()) add({rows.ids[row], 1, reason});
        next += rows.size();
      });
    } catch (const DataError& error) {
      add({next, ids.end - next, error.what()});
    }
  });
  for (auto& [id, row] : first) verdict.first.push_back(std::move(row));
  return verdict;
}

}  // namespace headrace
