#include "loader/engine.h"

namespace headrace {

Engine::Engine(const Plan& plan, const LoaderOptions& options, const OrderSpec& order,
               const Schedule& schedule, std::optional<int64_t> thread_share, Meter& meter)
    : schedule_(schedule),
      order_(order),
      end_epoch_(options.epochs.value_or(Course::kEndless)),
      meter_(meter),
      strategy_(choose_strategy(plan, options, order, schedule, thread_share, meter)) {}

Engine::Run::Run(Engine& engine, Course::Start start)
    : course(engine.schedule_, engine.order_,
             engine.strategy_.recipe.source->manifest().block_starts, start),
      supply(engine.strategy_.supplier->supply(course)),
      prefetcher(engine.strategy_.recipe, course, *supply, engine.meter_,
                 engine.strategy_.prefetch) {}

FinishedStep Engine::step(int64_t epoch, int64_t step) {
  if (run_) {
    const int64_t tick = run_->prefetcher.next_tick();
    const Course& course = run_->course;
    if (!run_->prefetcher.failed() && course.has(tick) && course.epoch_of(tick) == epoch &&
        course.step_of(tick) == step) {
      return run_->prefetcher.next();
    }
  }
  // `epochs` is only a hint: a loader that is asked for more gives more.
  const Course::Start start{epoch, step, epoch < end_epoch_ ? end_epoch_ : Course::kEndless};
  return run_.emplace(*this, start).prefetcher.next();
}

void Engine::describe(LoaderStats& stats) const {
  stats.strategy = strategy_.name;
  stats.threads = strategy_.prefetch.threads;
  stats.prefetch = strategy_.prefetch.depth;
  stats.memory_bytes = strategy_.stored_bytes + strategy_.supplier->memory_bytes() +
                       strategy_.recipe.pool.used_bytes();
}

}  // namespace headrace
