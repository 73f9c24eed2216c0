#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "train/driver/worker_process.h"

namespace headrace::train {

/// Keeps the workers that have served one trial and wait for the next, by place (see `Launcher`).
/// It is thread-safe. Destroying it kills the workers.
class IdleWorkerPool {
 public:
  void put(int64_t place, WorkerProcess worker);
  std::optional<WorkerProcess> take(int64_t place);

  /// Asks the workers to exit, waits for them, and shows their last output.
  void shut_down(const std::function<void(const Notice&)>& show);

 private:
  std::mutex mutex_;
  std::map<int64_t, WorkerProcess> workers_;
};

}  // namespace headrace::train
