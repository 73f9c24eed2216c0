#pragma once

#include <cstdint>
#include <string>

#include "dataset/plan.h"
#include "headrace/loader_options.h"
#include "order/schedule.h"

namespace headrace::loader {

/// Warns if a program makes a shuffled loader anew for each epoch. Each such loader starts at epoch
/// 0, and so gives the same order. The sign of it is a third equal loader that goes through epoch 0
/// after two others did, where none of them went on to epoch 1.
class RepeatWatch {
 public:
  RepeatWatch();

  /// Says that the program chooses the epoch or the place itself.
  void dismiss() { dismissed_ = true; }

  /// Takes each step that the loader gives.
  void observe(const Plan& plan, const LoaderOptions& options, const order::Schedule& schedule,
               int64_t epoch, int64_t step);

 private:
  int64_t made_at_;  ///< On a clock that ticks whenever a loader is made or counted.
  bool counted_ = false;
  bool dismissed_ = false;
};

}  // namespace headrace::loader
