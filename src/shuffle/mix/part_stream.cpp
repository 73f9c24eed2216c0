#include "shuffle/mix/part_stream.h"

#include <algorithm>

#include "core/column/row_copy.h"

namespace headrace::shuffle {

PartStream::PartStream(const dataset::ScanPipeline& pipeline, RowProviderFactory& factory,
                       const order::Schedule& schedule, const OrderSpec& spec, int64_t count)
    : pipeline_(pipeline),
      factory_(factory),
      sequence_(schedule, spec, pipeline.manifest().block_starts,
                {count / schedule.rows, schedule.step_of(count % schedule.rows)}),
      pool_(4 * pipeline.bytes_of(schedule.global_batch_size)),
      needed_from_(count),
      next_step_(sequence_.start().step) {}

PartStream::Step PartStream::read_step() {
  if (!provider_) provider_ = factory_.provider(sequence_);
  const order::Schedule& schedule = sequence_.schedule();
  const int64_t pass = sequence_.epoch_of(next_step_);
  const Range positions = schedule.positions(sequence_.step_of(next_step_));
  const std::vector<order::LaneRun> runs = schedule.slice(sequence_.step_of(next_step_));
  Step step{
      .counts = {(pass * schedule.rows) + positions.begin, (pass * schedule.rows) + positions.end},
      .rows = std::vector<int64_t>(positions.size())};
  int64_t row = 0;
  for (const order::LaneRun& run : runs) {
    for (int64_t item = run.items.begin; item < run.items.end; ++item)
      step.rows[(item * schedule.lanes) + run.lane - positions.begin] = row++;
  }
  std::vector<int64_t> sources(row);
  std::vector<int64_t> ids(row);
  sequence_.order(pass)->find(runs, sources, ids);
  for (const dataset::NodePtr& node : pipeline_.executor.outputs())
    step.columns.push_back(allocate_column(node->field, row, pool_));
  provider_->fetch({pass, runs, sources, ids}, step.columns, pool_);
  for (Column& column : step.columns) copy_cells(column, pool_);
  provider_->retire(++next_step_);
  return step;
}

void PartStream::fetch(std::span<const int64_t> counts, std::span<const int64_t> rows,
                       std::span<Column> out, const BufferPool& pool) {
  const std::scoped_lock lock(mutex_);
  while (steps_.empty() || steps_.back().counts.end <= counts.back()) {
    steps_.push_back(read_step());
    while (!steps_.empty() && steps_.front().counts.end <= needed_from_) steps_.pop_front();
  }
  std::vector<int64_t> own;
  for (const Step& step : steps_) {
    own.clear();
    for (; !counts.empty() && counts.front() < step.counts.end; counts = counts.subspan(1))
      own.push_back(step.rows[counts.front() - step.counts.begin]);
    for (size_t i = 0; !own.empty() && i < out.size(); ++i) {
      const Field& field = pipeline_.executor.outputs()[i]->field;
      scatter_rows(gather_rows(step.columns[i], field, own, pool), field, rows.first(own.size()),
                   out[i]);
    }
    rows = rows.subspan(own.size());
  }
}

}  // namespace headrace::shuffle
