#pragma once

#include <functional>
#include <memory>

namespace headrace::inline core {

inline constexpr int kMaxIoThreads = 256;

/// Work that waits for a network, on a pool of the process apart from the CPU threads.
///
/// Destroying the handle abandons the work and does not wait: if it has begun, `check_cancelled`
/// throws in it from then on. So the work must own all that it touches. It must not wait for
/// another task.
class IoTask {
 public:
  explicit IoTask(std::function<void()> work);
  ~IoTask();
  IoTask(const IoTask&) = delete;
  IoTask& operator=(const IoTask&) = delete;

  /// Cancellable. Throws what the work threw. Any number of threads may wait.
  void wait() const;

  struct State;

 private:
  std::shared_ptr<State> state_;
};

/// Whether the caller is the work of an `IoTask`.
bool on_io_thread();

/// Runs a call that cannot be interrupted so that its caller still can be. As for an `IoTask`, the
/// call must own all that it touches.
void run_interruptible(std::function<void()> call);

}  // namespace headrace::inline core
