#pragma once

#include <memory>
#include <optional>

#include "headrace/loader.h"
#include "loader/prefetcher.h"
#include "loader/strategy.h"

namespace headrace::loader {

/// The strategy and threads of a started loader, for one schedule. It can make any step, but only
/// the next one is made ahead.
class Engine {
 public:
  /// Builds or finds the row stores that the plan needs. `metrics` outlives the engine.
  Engine(const Plan& plan, const LoaderOptions& options, const OrderSpec& order,
         const PickedOrder& picked, const order::Schedule& schedule,
         std::optional<int64_t> thread_share, dataset::StageMetrics& metrics);

  [[nodiscard]] const order::Schedule& schedule() const { return schedule_; }

  FinishedStep step(int64_t epoch, int64_t step);

  /// Stops its threads and drops its batches, until the next `step`.
  void halt() { run_.reset(); }

  /// Fills in the figures that it knows. Safe during another thread's `step`.
  void describe(LoaderStats& stats) const;

 private:
  /// A sequence of steps from one starting point, and the threads that make them.
  struct Run {
    Run(Engine& engine, order::StepSequence::Start start);

    order::StepSequence sequence;
    std::unique_ptr<shuffle::RowProvider> provider;
    Prefetcher prefetcher;
  };

  FinishedStep next_step(int64_t epoch, int64_t step);
  void warn_if_over_budget(int64_t cell_bytes);

  order::Schedule schedule_;
  OrderSpec order_;
  int64_t end_epoch_;
  dataset::StageMetrics& metrics_;
  Strategy strategy_;
  bool warned_of_memory_ = false;
  std::optional<Run> run_;
};

}  // namespace headrace::loader
