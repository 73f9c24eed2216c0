#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <unordered_map>

#include "core/fail.h"
#include "dataset/column_scan.h"
#include "dataset/transforms/category_keys.h"

namespace headrace::dataset {

std::vector<Value> distinct_values(const Plan& plan, const NodePtr& column, int64_t min_count) {
  using Counts = std::unordered_map<std::string, int64_t, KeyHash, std::equal_to<>>;
  const Field& field = column->field;
  require_categories("a vocabulary", field);
  std::mutex mutex;
  std::map<int, Counts> by_worker;
  std::atomic<bool> any_bad = false;
  const auto visit = [&](const Tile& tile, const ReasonOf& reason_of) {
    std::unique_lock lock(mutex);
    Counts& own = by_worker[tile.worker];
    lock.unlock();
    const auto add = [&](int64_t row, std::string_view key) {
      const auto found = own.find(key);
      if ((found != own.end() && found->second >= min_count) || !reason_of(row).empty()) return;
      ++(found != own.end() ? found : own.emplace(key, 0).first)->second;
    };
    for (int64_t row = 0; row < tile.ids.size() && !any_bad; ++row) {
      if (!reason_of(row).empty()) any_bad = true;
    }
    for_each_key(tile.columns[0], field, tile.ids.size(), add, [] {});
  };
  const std::string title = fmt::format("reading the values of '{}'", field.name);
  const bool cached = column->lineage.costly_cache;
  if (cached) scan_column(plan, column, {.title = title, .through_stores = true}, visit);
  // A row that is bad in another cached column still counts for this one.
  if (!cached || any_bad) {
    by_worker.clear();
    scan_column(plan, column, {title}, visit);
  }
  Counts all;
  for (auto& [worker, counts] : by_worker) {
    all.merge(counts);  // This leaves behind the keys that both have.
    for (const auto& [key, count] : counts) all[key] += count;
  }
  std::erase_if(all, [&](const auto& entry) { return entry.second < min_count; });
  std::vector<Value> values;
  values.reserve(all.size());
  for (const auto& [key, count] : all) values.push_back(value_of(key, field));
  std::ranges::sort(values);
  return values;
}

}  // namespace headrace::dataset

namespace headrace {

std::vector<Value> Dataset::vocabulary(const std::string& column, int64_t min_count) const {
  if (min_count < 1) fail<ArgumentError>("min_count must be at least 1, not {}", min_count);
  const dataset::NodePtr node = plan_->column(column);
  if (node->vocabulary && min_count > 1) {
    fail<ArgumentError>("lookup has numbered column '{}' already; give min_count to that lookup",
                        column);
  }
  return node->vocabulary ? *node->vocabulary : dataset::distinct_values(*plan_, node, min_count);
}

}  // namespace headrace
