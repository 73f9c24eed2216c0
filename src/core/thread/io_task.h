#pragma once

#include <functional>
#include <memory>

namespace headrace::inline core {

inline constexpr int kMaxIoThreads = 256;

/// Runs a function that waits for a network. It uses one thread pool for the whole process, which
/// is separate from the threads that compute.
///
/// The destructor abandons the function and does not wait for it: if it has begun,
/// `check_cancelled` throws in it from then on. So the function must own everything that it
/// touches. It must not wait for another task.
class IoTask {
 public:
  explicit IoTask(std::function<void()> work);
  ~IoTask();
  IoTask(const IoTask&) = delete;
  IoTask& operator=(const IoTask&) = delete;

  /// Waits for the function, and throws what it threw. The wait can be cancelled, and any number of
  /// threads may wait.
  void wait() const;

  struct State;

 private:
  std::shared_ptr<State> state_;
};

/// Runs a blocking call on an I/O thread, so that the caller can be interrupted even though the
/// call cannot. As in an `IoTask`, the call must own everything that it touches.
void run_interruptible(std::function<void()> call);

}  // namespace headrace::inline core
