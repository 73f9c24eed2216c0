#include "dataset/plan_source.h"

#include <algorithm>
#include <map>

#include "core/column/row_copy.h"
#include "core/fingerprint.h"
#include "core/thread/cancellation.h"
#include "core/thread/locked_cache.h"

namespace headrace::dataset {
namespace {

/// The origin's rows are transformed about so much at a time, however many are asked for.
constexpr int64_t kPlanTileBytes = 2 * kMiB;

/// Calls `run` with the context of `ids`, and turns the rows that it finds bad into gaps of `out`.
template <typename Run>
void compute_rows(const formats::Source& origin, std::span<const int64_t> ids,
                  std::span<Column> out, const BufferPool& pool, const Run& run) {
  BadRows bad(/*tolerated=*/true);
  run(RowContext{ids, 0, 0, origin, pool, bad});
  for (const auto& [row, reason] : bad.reasons()) {
    for (Column& column : out)
      column.gaps.push_back({.row = row, .damage = reason, .explained = true});
  }
}

class PlanScanner : public formats::Scanner {
 public:
  PlanScanner(const formats::Source& origin, std::shared_ptr<const Executor> executor, Range ids,
              BufferPool pool)
      : origin_(origin),
        executor_(std::move(executor)),
        pool_(std::move(pool)),
        scanner_(origin.scan(ids, executor_->source_columns(), pool_)),
        next_id_(ids.begin) {}

  void next(int64_t rows, std::span<Column> out) override { read(rows, out, /*encoded=*/false); }

  /// It gives no dictionary, but its own transforms run on the origin's.
  void next_encoded(int64_t rows, std::span<Column> out,
                    std::span<formats::DictionaryColumn> /*encoded*/) override {
    read(rows, out, /*encoded=*/true);
  }

 private:
  void read(int64_t rows, std::span<Column> out, bool encoded) {
    const int64_t tile_rows = divide_up(kPlanTileBytes, executor_->working_bytes() + 1);
    if (rows <= tile_rows) {
      next_tile(rows, out, encoded);
      return;
    }
    const std::vector<NodePtr>& nodes = executor_->outputs();
    for (size_t i = 0; i < out.size(); ++i) {
      if (nodes[i]->field.ragged()) out[i].cells.resize(rows);
    }
    for (int64_t first = 0; first < rows; first += tile_rows) {
      check_cancelled();
      const std::vector<int64_t> places = consecutive(first, std::min(tile_rows, rows - first));
      std::vector<Column> tile(out.size());
      next_tile(std::ssize(places), tile, encoded);
      for (size_t i = 0; i < out.size(); ++i) {
        copy_cells(tile[i], pool_);  // The origin's cells last only until its next call.
        scatter_rows(tile[i], nodes[i]->field, places, out[i]);
      }
    }
  }

  void next_tile(int64_t rows, std::span<Column> out, bool encoded) {
    compute_rows(origin_, consecutive(next_id_, rows), out, pool_, [&](const RowContext& context) {
      Executor::Work work = executor_->read(*scanner_, out, context, encoded);
      executor_->finish(work, out, context);
    });
    next_id_ += rows;
  }

  const formats::Source& origin_;
  std::shared_ptr<const Executor> executor_;
  BufferPool pool_;
  std::unique_ptr<formats::Scanner> scanner_;
  int64_t next_id_;
};

class PlanSource : public formats::Source {
 public:
  PlanSource(formats::SourcePtr origin, std::vector<NodePtr> nodes)
      : origin_(std::move(origin)), nodes_(std::move(nodes)) {
    manifest_ = origin_->manifest();
    manifest_.schema = schema_of(nodes_);
    manifest_.hidden_columns = 0;
    manifest_.cell_bytes.clear();
    for (const NodePtr& node : nodes_) manifest_.cell_bytes.push_back(node->cell_bytes);
  }

  [[nodiscard]] std::string identity() const override {
    Fingerprint hash;
    hash.add(origin_->identity() + Executor::whole(nodes_).files_identity());
    for (const NodePtr& node : nodes_) hash.add(node->signature);
    return hash.hex();
  }

  [[nodiscard]] std::unique_ptr<formats::Scanner> scan(Range ids, std::span<const int> columns,
                                                       const BufferPool& pool) const override {
    std::shared_ptr<const Executor> executor = executor_for(columns);
    if (only_selects(*executor)) return origin_->scan(ids, executor->source_columns(), pool);
    return plan_scanner(*origin_, std::move(executor), ids, pool);
  }

  void take(std::span<const int64_t> ids, std::span<const int> columns, std::span<Column> out,
            const BufferPool& pool) const override {
    const std::shared_ptr<const Executor> executor = executor_for(columns);
    if (only_selects(*executor)) {
      origin_->take(ids, executor->source_columns(), out, pool);
      return;
    }
    std::vector<Column> inputs = executor->make_inputs(std::ssize(ids), out, pool);
    origin_->take(ids, executor->source_columns(), inputs, pool);
    compute_rows(*origin_, ids, out, pool, [&](const RowContext& context) {
      executor->run(std::move(inputs), out, context);
    });
  }

  [[nodiscard]] bool find_lists(std::span<const int64_t> ids, int column,
                                std::span<formats::StoredList> out) const override {
    const Node& node = *nodes_[column];
    return !node.transform && origin_->find_lists(ids, node.source_column, out);
  }

  [[nodiscard]] int64_t scanner_bytes(std::span<const int> columns) const override {
    const std::shared_ptr<const Executor> executor = executor_for(columns);
    return origin_->scanner_bytes(executor->source_columns()) +
           (only_selects(*executor) ? 0 : kPlanTileBytes + executor->working_bytes());
  }

  [[nodiscard]] int64_t encoded_bytes(int column, int64_t entry_bytes) const override {
    const Node& node = *nodes_[column];
    return node.transform ? Executor::whole({nodes_[column]}).dictionary_bytes(*origin_)
                          : origin_->encoded_bytes(node.source_column, entry_bytes);
  }

  [[nodiscard]] int64_t cell_bytes(int64_t block, int column) const override {
    const Node& node = *nodes_[column];
    return node.transform ? node.cell_bytes : origin_->cell_bytes(block, node.source_column);
  }

  [[nodiscard]] uint8_t value_width(int column) const override {
    const Node& node = *nodes_[column];
    return node.transform ? Source::value_width(column) : origin_->value_width(node.source_column);
  }

  [[nodiscard]] bool may_have_gaps(int column) const override {
    const Executor executor = Executor::whole({nodes_[column]});
    return executor.finds_bad_rows() ||
           std::ranges::any_of(executor.source_columns(),
                               [&](int input) { return origin_->may_have_gaps(input); });
  }

  [[nodiscard]] std::string locate(int64_t id) const override { return origin_->locate(id); }

 private:
  static bool only_selects(const Executor& executor) {
    return !executor.has_transforms() && executor.inputs().size() == executor.outputs().size();
  }

  std::shared_ptr<const Executor> executor_for(std::span<const int> columns) const {
    return executors_.with([&](auto& known) {
      std::shared_ptr<const Executor>& executor = known[{columns.begin(), columns.end()}];
      if (!executor) {
        std::vector<NodePtr> outputs;
        for (const int column : columns) outputs.push_back(nodes_[column]);
        executor = std::make_shared<const Executor>(Executor::whole(outputs).keeping_nulls());
      }
      return executor;
    });
  }

  formats::SourcePtr origin_;
  std::vector<NodePtr> nodes_;
  LockedCache<std::map<std::vector<int>, std::shared_ptr<const Executor>>> executors_;
};

}  // namespace

formats::SourcePtr plan_source(formats::SourcePtr origin, std::vector<NodePtr> nodes) {
  return std::make_shared<PlanSource>(std::move(origin), std::move(nodes));
}

std::unique_ptr<formats::Scanner> plan_scanner(const formats::Source& origin,
                                               std::shared_ptr<const Executor> executor, Range ids,
                                               const BufferPool& pool) {
  return std::make_unique<PlanScanner>(origin, std::move(executor), ids, pool);
}

}  // namespace headrace::dataset
