#pragma once

#include "headrace/adapter/predict.h"
#include "predict/task_queue.h"

namespace headrace {

struct Prediction::State {
  State(const Plan& plan, const PredictOptions& options) : queue(plan, options) {}

  predict::TaskQueue queue;
  int64_t failures = 0;
  bool renumbered = false;
};

}  // namespace headrace
