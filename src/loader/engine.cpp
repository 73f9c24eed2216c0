#include "loader/engine.h"

#include <fmt/format.h>

#include <algorithm>

#include "headrace/byte_size.h"
#include "headrace/warning.h"

namespace headrace::loader {

Engine::Engine(const Plan& plan, const LoaderOptions& options, const OrderSpec& order,
               const PickedOrder& picked, const order::Schedule& schedule,
               std::optional<int64_t> thread_share, dataset::StageMetrics& metrics)
    : schedule_(schedule),
      order_(order),
      end_epoch_(options.epochs.value_or(order::StepSequence::kEndless)),
      metrics_(metrics),
      strategy_(choose_strategy(plan, options, order, picked, schedule, thread_share, metrics)) {}

Engine::Run::Run(Engine& engine, order::StepSequence::Start start)
    : sequence(engine.schedule_, engine.order_,
               engine.strategy_.batches.source->manifest().block_starts, start),
      provider(engine.strategy_.factory->provider(sequence)),
      prefetcher(engine.strategy_.batches, sequence, *provider, engine.metrics_,
                 engine.strategy_.prefetch) {}

FinishedStep Engine::step(int64_t epoch, int64_t step) {
  FinishedStep finished = next_step(epoch, step);
  if (!warned_of_memory_) warn_if_over_budget(finished.cell_bytes);
  return finished;
}

/// Files give only the mean size of a row, and a page or a window cannot be loaded in part.
void Engine::warn_if_over_budget(int64_t cell_bytes) {
  // They are the loop's last batch, this one, and the next if it is made ahead.
  const int64_t batches = strategy_.prefetch.depth > 0 ? 3 : 2;
  const int64_t held =
      strategy_.factory->memory_bytes() + metrics_.peak_reader_bytes + (batches * cell_bytes);
  if (held <= strategy_.budget_bytes + std::max(strategy_.budget_bytes / 10, 8 * kMiB)) return;
  warned_of_memory_ = true;
  warn(fmt::format(
      "the loader has needed {} for '{}', which is over its memory of {}: some pages or rows are "
      "far larger than their files' footers suggest. Raise memory{}, or write the files in a "
      "random order and with smaller pages",
      format_bytes(held), strategy_.batches.source->manifest().title,
      format_bytes(strategy_.budget_bytes),
      order_.shuffle == Shuffle::kWindow ? ", lower window_rows" : ""));
}

FinishedStep Engine::next_step(int64_t epoch, int64_t step) {
  if (run_) {
    const int64_t global_step = run_->prefetcher.next_global_step();
    const order::StepSequence& sequence = run_->sequence;
    if (!run_->prefetcher.failed() && sequence.has(global_step) &&
        sequence.epoch_of(global_step) == epoch && sequence.step_of(global_step) == step) {
      return run_->prefetcher.next();
    }
  }
  // `epochs` is only a hint: a loader that is asked for more gives more.
  order::StepSequence::Start start{epoch, step,
                                   epoch < end_epoch_ ? end_epoch_ : order::StepSequence::kEndless};
  if (schedule_.lead > 0) start.end_epoch = epoch + 1;
  return run_.emplace(*this, start).prefetcher.next();
}

void Engine::describe(LoaderStats& stats) const {
  stats.strategy = name_of(strategy_.kind);
  stats.threads = strategy_.prefetch.threads;
  stats.prefetch = strategy_.prefetch.depth;
  stats.memory_bytes = strategy_.stored_bytes + strategy_.factory->memory_bytes() +
                       strategy_.batches.pool.used_bytes();
}

}  // namespace headrace::loader
