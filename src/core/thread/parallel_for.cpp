#include "core/thread/parallel_for.h"

#include <algorithm>
#include <atomic>

#include "core/thread/cancellation.h"

namespace headrace::inline core {

void parallel_for(int64_t count, int threads, const std::function<void(int64_t, int)>& body) {
  std::atomic<int64_t> next = 0;
  const auto work = [&](int worker) {
    for (int64_t index = next++; index < count; index = next++) {
      check_cancelled();
      body(index, worker);
    }
  };
  const auto workers = static_cast<int>(std::min<int64_t>(threads, count));
  if (workers <= 1) {
    work(0);
    return;
  }

  std::mutex mutex;
  std::condition_variable ended;
  int running = workers;
  std::exception_ptr failure;
  ThreadGroup group;
  for (int worker = 0; worker < workers; ++worker) {
    group.start("hr-parallel", [&, worker] {
      std::exception_ptr error;
      try {
        work(worker);
      } catch (...) {
        error = std::current_exception();
      }
      const std::scoped_lock lock(mutex);
      if (!failure) failure = error;
      --running;
      ended.notify_one();
    });
  }
  std::unique_lock lock(mutex);
  wait_cancellably(ended, lock, [&] { return running == 0 || failure; });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace headrace::inline core
