#pragma once

#include <functional>
#include <memory>

#include "headrace/adapter/worker.h"
#include "train/worker/driver_link.h"

namespace headrace::train {

struct WorkerState;

/// Works like `run_worker`, but in a process that lives on: it closes `link` before it returns, and
/// may be called many times. `adjust` may change the worker's state after each `Prepare`.
void serve_driver(std::unique_ptr<DriverLink> link, const WorkerProgram& program,
                  std::function<void(WorkerState&)> adjust = {});

}  // namespace headrace::train
