#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "train/driver/worker_process.h"

namespace headrace::train {

/// Workers that have served one trial and wait for the next, by their place on the machine, which
/// is also their GPU. Thread-safe. Destroying it kills them.
class IdleWorkerPool {
 public:
  void put(int64_t place, WorkerProcess worker);
  std::optional<WorkerProcess> take(int64_t place);

  /// Lets them exit in good order, and shows their last output.
  void dismiss(const std::function<void(const Notice&)>& show);

 private:
  std::mutex mutex_;
  std::map<int64_t, WorkerProcess> workers_;
};

}  // namespace headrace::train
