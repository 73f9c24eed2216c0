#include <fmt/format.h>

#include <algorithm>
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
  const auto visit = [&](const Tile& tile, const ReasonOf& reason_of) {
    std::unique_lock lock(mutex);
    Keys& own = by_worker[tile.worker];
    lock.unlock();
    const auto add = [&](int64_t row, std::string_view key) {
      if (!own.contains(key) && reason_of(row).empty()) own.emplace(key);
    };
    for_each_key(tile.columns[0], field, tile.ids.size(), add, [] {});
  };
  scan_column(plan, column, fmt::format("reading the values of '{}'", field.name),
              /*in_order=*/false, visit);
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
