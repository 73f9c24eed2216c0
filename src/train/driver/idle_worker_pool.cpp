#include "train/driver/idle_worker_pool.h"

#include "core/thread/cancellation.h"

namespace headrace::train {

void IdleWorkerPool::put(int64_t place, WorkerProcess worker) {
  const std::scoped_lock lock(mutex_);
  workers_.emplace(place, std::move(worker));
}

std::optional<WorkerProcess> IdleWorkerPool::take(int64_t place) {
  const std::scoped_lock lock(mutex_);
  auto found = workers_.extract(place);
  if (!found || found.mapped().collect(/*output=*/false).death) return std::nullopt;
  return std::move(found.mapped());
}

void IdleWorkerPool::shut_down(const std::function<void(const Notice&)>& show) {
  const std::scoped_lock lock(mutex_);
  for (auto& [place, worker] : workers_) worker.shut_down(/*stay=*/false);
  for (const Stopwatch watch; !workers_.empty() && watch.seconds() < WorkerProcess::kExitSeconds;) {
    sleep_cancellably(std::chrono::milliseconds(2));
    for (auto it = workers_.begin(); it != workers_.end();) {
      const WorkerProcess::WorkerEvents events = it->second.collect(/*output=*/true);
      for (const Notice& line : events.lines) show(line);
      it = events.death ? workers_.erase(it) : std::next(it);
    }
  }
}

}  // namespace headrace::train
