#include "dataset/direct_scan.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>
#include <unordered_set>

#include "core/fail.h"
#include "core/host.h"
#include "core/progress.h"
#include "core/thread/cancellation.h"
#include "core/thread/parallel_for.h"
#include "dataset/map/serialized_batch.h"
#include "dataset/ops/category_keys.h"

namespace headrace::dataset {
namespace {

std::vector<NodePtr> uncached(std::vector<NodePtr> nodes, std::map<NodePtr, NodePtr>& done) {
  for (NodePtr& node : nodes) {
    NodePtr& twin = done[node];
    if (!twin && node->cached_from) twin = uncached({node->cached_from}, done).front();
    if (!twin) {
      Node copy = *node;
      copy.inputs = uncached(node->inputs, done);
      twin = std::make_shared<const Node>(std::move(copy));
    }
    node = twin;
  }
  return nodes;
}

Executor plain_program(const std::vector<NodePtr>& columns) {
  for (const NodePtr& column : columns) {
    if (column->field.kind != Kind::kUnsupported) continue;
    fail<ArgumentError>(
        "column '{}' has the type {}, which cannot be read; leave it out with select()",
        column->field.name, column->field.stored_type);
  }
  std::map<NodePtr, NodePtr> done;
  return Executor::whole(uncached(columns, done));
}

}  // namespace

DirectScan::DirectScan(const Plan& plan, const std::vector<NodePtr>& columns)
    : source_(plan.source), executor_(plain_program(columns)), pool_(64 * kMiB) {}

void DirectScan::read(Range ids, const Visit& visit) const {
  const int64_t tile_rows = std::clamp<int64_t>(kMiB / (executor_.working_bytes() + 1), 1, 8192);
  const std::unique_ptr<formats::Scanner> scanner =
      source_->scan(ids, executor_.source_columns(), pool_);
  std::vector<int64_t> tile;
  for (int64_t first = ids.begin; first < ids.end; first += tile_rows) {
    check_cancelled();
    tile.resize(std::min(tile_rows, ids.end - first));
    std::iota(tile.begin(), tile.end(), first);
    std::vector<Column> outputs(executor_.outputs().size());
    std::vector<Column> inputs = executor_.make_inputs(std::ssize(tile), outputs, pool_);
    scanner->next(std::ssize(tile), inputs);
    BadRows bad(/*tolerated=*/true);
    const RowContext rows{tile, 0, 0, *source_, pool_, bad};
    executor_.run(inputs, outputs, rows);
    visit(rows, outputs);
  }
}

void DirectScan::for_each_block(const std::string& title,
                                const std::function<void(Range)>& body) const {
  const formats::Manifest& manifest = source_->manifest();
  Progress progress(title, manifest.rows(), "rows");
  parallel_for(manifest.blocks(), std::max(usable_cpus(), manifest.remote ? 16 : 1),
               [&](int64_t block, int /*worker*/) {
                 body(manifest.block_ids(block));
                 progress.add(manifest.block_ids(block).size());
               });
}

std::vector<Batch> head_of(const Plan& plan, int64_t rows) {
  constexpr int64_t kMaxBadRows = 1000;
  const DirectScan scan(plan, plan.columns);
  const formats::Manifest& manifest = plan.source->manifest();
  const auto schema = std::make_shared<const Schema>(schema_of(plan.columns));
  std::vector<Batch> batches;
  std::string first_reason;
  const auto keep = [&](const RowContext& tile, std::span<const Column> columns) {
    std::vector<int64_t> good;
    for (int64_t row = 0; row < tile.size(); ++row) {
      if (!tile.bad.has(row)) good.push_back(row);
    }
    if (good.empty() && first_reason.empty()) first_reason = tile.bad.reasons().begin()->second;
    if (good.empty()) return;
    std::vector<const Column*> parts;
    for (const Column& column : columns) parts.push_back(&column);
    ColumnViews copy =
        view_columns(*schema, serialize_columns(*schema, parts, good, BufferPool(0)));
    const Buffer ids = allocate_buffer(8 * copy.rows);
    std::ranges::transform(good, ids.as<int64_t>().begin(),
                           [&](int64_t row) { return tile.ids[row]; });
    batches.push_back({schema, std::move(copy.columns), ids, copy.rows, copy.rows});
    rows -= copy.rows;
  };
  const int64_t end = std::min(manifest.rows(), std::min(rows, manifest.rows()) + kMaxBadRows);
  for (int64_t id = 0; rows > 0 && id < end;) {
    const Range ids{id, id + std::min(rows, manifest.block_ids(manifest.block_of(id)).end - id)};
    scan.read(ids, keep);
    id = ids.end;
  }
  if (batches.empty() && !first_reason.empty())
    fail<DataError>("the first rows are all bad: {}", first_reason);
  return batches;
}

std::vector<Value> distinct_values(const Plan& plan, const NodePtr& column) {
  using Keys = std::unordered_set<std::string, KeyHash, std::equal_to<>>;
  const Field& field = column->field;
  require_categories("a vocabulary", field);
  const DirectScan scan(plan, {column});
  std::mutex mutex;
  Keys all;
  scan.for_each_block(fmt::format("reading the values of '{}'", field.name), [&](Range ids) {
    Keys own;
    scan.read(ids, [&](const RowContext& rows, std::span<const Column> columns) {
      const auto add = [&](int64_t row, std::string_view key) {
        if (!own.contains(key) && !rows.bad.has(row)) own.emplace(key);
      };
      for_each_key(columns[0], field, rows.size(), add, [] {});
    });
    const std::scoped_lock lock(mutex);
    all.merge(own);
  });
  std::vector<Value> values;
  values.reserve(all.size());
  for (const std::string& key : all) values.push_back(value_of(key, field));
  std::ranges::sort(values);
  return values;
}

}  // namespace headrace::dataset
