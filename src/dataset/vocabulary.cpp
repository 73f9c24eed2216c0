#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <unordered_set>

#include "dataset/column_scan.h"
#include "dataset/transforms/category_keys.h"

namespace headrace::dataset {
namespace {

/// Nulls and bad rows are left out.
std::vector<Value> distinct_values(const Plan& plan, const NodePtr& column) {
  using Keys = std::unordered_set<std::string, KeyHash, std::equal_to<>>;
  const Field& field = column->field;
  require_categories("a vocabulary", field);
  std::mutex mutex;
  std::map<int, Keys> by_worker;
  std::atomic<bool> any_bad = false;
  const auto visit = [&](const Tile& tile, const ReasonOf& reason_of) {
    std::unique_lock lock(mutex);
    Keys& own = by_worker[tile.worker];
    lock.unlock();
    const auto add = [&](int64_t row, std::string_view key) {
      if (!own.contains(key) && reason_of(row).empty()) own.emplace(key);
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
  if (!cached || any_bad) scan_column(plan, column, {title}, visit);
  Keys all;
  for (auto& [worker, keys] : by_worker) all.merge(keys);
  std::vector<Value> values;
  values.reserve(all.size());
  for (const std::string& key : all) values.push_back(value_of(key, field));
  std::ranges::sort(values);
  return values;
}

}  // namespace
}  // namespace headrace::dataset

namespace headrace {

std::vector<Value> Dataset::vocabulary(const std::string& column) const {
  const dataset::NodePtr node = plan_->column(column);
  return node->vocabulary ? *node->vocabulary : dataset::distinct_values(*plan_, node);
}

}  // namespace headrace
