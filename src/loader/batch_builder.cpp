#include "loader/batch_builder.h"

#include <algorithm>
#include <cstring>

#include "core/column/padding.h"
#include "core/stopwatch.h"
#include "dataset/mix/mixture.h"

namespace headrace::loader {
namespace {

/// Returns the part of `runs` that holds the given `rows` of their concatenation.
std::vector<order::LaneRun> cut(std::span<const order::LaneRun> runs, Range rows) {
  std::vector<order::LaneRun> part;
  int64_t before = 0;
  for (const order::LaneRun& run : runs) {
    const int64_t skip = std::max<int64_t>(rows.begin - before, 0);
    const int64_t stop = std::min(rows.end - before, run.items.size());
    if (skip < stop) part.push_back({run.lane, {run.items.begin + skip, run.items.begin + stop}});
    before += run.items.size();
  }
  return part;
}

}  // namespace

BatchBuilder::BatchBuilder(const BatchSpec& spec, const order::StepSequence& sequence,
                           int64_t global_step)
    : spec_(spec),
      sequence_(sequence),
      epoch_(sequence.epoch_of(global_step)),
      runs_(sequence.schedule().slice(sequence.step_of(global_step))) {
  for (const order::LaneRun& run : runs_) step_.batch.rows += run.items.size();
  step_.batch.global_rows = sequence.schedule().positions(sequence.step_of(global_step)).size();
}

int64_t BatchBuilder::chunks() const {
  return std::max<int64_t>(divide_up(step_.batch.rows, spec_.chunk_rows), 1);
}

void BatchBuilder::use_allocator() {
  Batch& batch = step_.batch;
  batch.columns.resize(spec_.schema->size());
  for (size_t i = 0; i < batch.columns.size(); ++i) {
    const Field& field = (*spec_.schema)[i];
    const int64_t bytes = field.ragged() ? 0 : batch.rows * field.row_bytes();
    if (bytes > 0) batch.columns[i].values = spec_.allocator(bytes).slice(0, bytes);
  }
}

void BatchBuilder::allocate() {
  if (allocated_) return;
  const std::scoped_lock lock(mutex_);
  if (allocated_) return;
  Batch& batch = step_.batch;
  batch.schema = spec_.schema;
  batch.ids = spec_.pool.allocate(batch.rows * int64_t{sizeof(int64_t)});
  batch.columns.resize(batch.schema->size());
  for (size_t i = 0; i < batch.columns.size(); ++i) {
    const Field& field = (*batch.schema)[i];
    if (field.ragged()) {
      batch.columns[i].cells.resize(batch.rows);
    } else if (batch.columns[i].values.data() == nullptr) {
      batch.columns[i].values = spec_.pool.allocate(batch.rows * field.row_bytes());
    }
  }
  if (spec_.mixture) batch.sources = spec_.pool.allocate(batch.rows * int64_t{sizeof(int32_t)});
  if (!spec_.picked.picker) order_ = sequence_.order(epoch_);
  allocated_ = true;
}

std::vector<Column> BatchBuilder::destinations(Range rows) const {
  std::vector<Column> columns(spec_.schema->size());
  for (size_t i = 0; i < columns.size(); ++i) {
    const Field& field = (*spec_.schema)[i];
    if (field.ragged()) continue;
    const int64_t width = field.row_bytes();
    columns[i].values =
        step_.batch.columns[i].values.slice(rows.begin * width, rows.size() * width);
  }
  return columns;
}

void BatchBuilder::fill(int64_t chunk, shuffle::RowProvider& provider, const BufferPool& pool,
                        dataset::StageMetrics& metrics) {
  allocate();
  const Range rows = even_part(step_.batch.rows, chunks(), chunk);
  if (rows.size() == 0) return;
  Stopwatch watch;
  const std::vector<order::LaneRun> runs = cut(runs_, rows);
  const auto ids = step_.batch.ids.as<int64_t>().subspan(rows.begin, rows.size());
  const Buffer source_buffer = pool.allocate(std::ssize(ids) * int64_t{sizeof(int64_t)});
  const auto sources = source_buffer.as<int64_t>();
  order::PickedRows picked{.ids = ids, .counts = sources};
  if (spec_.mixture)
    picked.sources = step_.batch.sources.as<int32_t>().subspan(rows.begin, rows.size());
  if (spec_.picked.picker) {
    spec_.picked.picker->pick(epoch_, runs.front().items, picked);
  } else {
    order_->find(runs, sources, ids);
  }
  std::vector<Column> inputs = spec_.executor.make_inputs(rows.size(), destinations(rows), pool);
  provider.fetch({epoch_, runs, sources, ids}, inputs, pool);
  metrics.add(Stage::kGather, epoch_, watch.lap());
  transform(std::move(inputs), rows, picked, pool);
  metrics.add(Stage::kTransform, epoch_, watch.lap());
}

void BatchBuilder::transform(std::vector<Column> inputs, Range rows,
                             const order::PickedRows& picked, const BufferPool& pool) {
  std::vector<Column> outputs = destinations(rows);
  dataset::BadRows bad(spec_.skip_bad_rows);
  const dataset::IdOrigin& origin = spec_.id_origin;
  if (origin.source) {
    for (int64_t& id : picked.ids) id += origin.first;
  }
  const formats::Source& source = origin.source ? *origin.source : *spec_.source;
  dataset::RowContext context{picked.ids, sequence_.spec().seed, epoch_, source, pool, bad};
  std::vector<int64_t> joined_ids;
  std::vector<int64_t> draw_ids;
  if (spec_.mixture) {
    // The transforms work on the joined sources, and draw by pass and not by epoch.
    joined_ids.assign(picked.ids.begin(), picked.ids.end());
    if (spec_.executor.has_transforms()) draw_ids.resize(rows.size());
    spec_.picked.mix->identify(picked, draw_ids);
    spec_.mixture->to_keys(picked.sources);
    context.ids = joined_ids;
    context.draw_ids = draw_ids;
    context.epoch = 0;
  }
  spec_.executor.run(std::move(inputs), outputs, context);
  for (const auto& [row, reason] : bad.reasons()) {
    const std::scoped_lock lock(mutex_);
    step_.skipped.push_back({rows.begin + row, context.ids[row], reason});
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if ((*spec_.schema)[i].ragged()) keep_cells(i, outputs[i], rows);
  }
}

/// Cells point into a cache, a window or the thread's pool, so the batch takes a copy.
void BatchBuilder::keep_cells(size_t column, const Column& from, Range rows) {
  int64_t bytes = 0;
  for (const auto cell : from.cells) bytes += std::ssize(cell);
  Buffer copy = spec_.pool.allocate(bytes);
  cell_bytes_ += bytes;
  Column& to = step_.batch.columns[column];
  std::byte* free = copy.data();
  for (int64_t row = 0; row < rows.size(); ++row) {
    to.cells[rows.begin + row] = {free, from.cells[row].size()};
    free = std::ranges::copy(from.cells[row], free).out;
  }
  const std::scoped_lock lock(mutex_);
  to.owners.push_back(std::move(copy));
}

void BatchBuilder::close_holes() {
  std::ranges::sort(step_.skipped, {}, &SkippedRow::index);
  Batch& batch = step_.batch;
  const int64_t kept = batch.rows - std::ssize(step_.skipped);
  const auto compact = [&](void* data, int64_t width) {
    auto* const bytes = static_cast<std::byte*>(data);
    for (int64_t hole = 0; hole < std::ssize(step_.skipped); ++hole) {
      const int64_t first = step_.skipped[hole].index + 1;
      const int64_t end =
          hole + 1 < std::ssize(step_.skipped) ? step_.skipped[hole + 1].index : batch.rows;
      std::memmove(bytes + ((first - hole - 1) * width), bytes + (first * width),
                   (end - first) * width);
    }
  };
  const auto shorten = [&](Buffer& values) {
    const int64_t width = values.size() / batch.rows;
    compact(values.data(), width);
    values = values.slice(0, kept * width);
  };
  shorten(batch.ids);
  if (spec_.mixture) shorten(batch.sources);
  for (Column& column : batch.columns) {
    if (column.cells.empty()) {
      shorten(column.values);
    } else {
      compact(column.cells.data(), sizeof(std::span<const std::byte>));
      column.cells.resize(kept);
    }
  }
  batch.rows = kept;
}

FinishedStep BatchBuilder::finish() {
  if (!step_.skipped.empty()) close_holes();
  pad_to_longest(step_.batch, spec_.pool);
  step_.cell_bytes = cell_bytes_;
  return std::move(step_);
}

}  // namespace headrace::loader
