#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace headrace::inline core {

/// Unwinds a background thread that was asked to stop. Users never see it.
class Cancelled : public std::exception {};

/// Runs the checks of this thread's `InterruptScope`s, which throw to cancel the work. Every long
/// loop must call it.
void check_cancelled();

/// A group of threads that can be cancelled: after `request_stop`, `check_cancelled` throws
/// `Cancelled` on them. The destructor stops and joins them, so declare the group after everything
/// that they use.
class ThreadGroup {
 public:
  ThreadGroup() = default;
  ~ThreadGroup() { request_stop(); }
  ThreadGroup(const ThreadGroup&) = delete;
  ThreadGroup& operator=(const ThreadGroup&) = delete;

  /// `body` may let `Cancelled` escape, but nothing else.
  void start(const char* name, std::function<void()> body);
  void request_stop();
  [[nodiscard]] int size() const { return static_cast<int>(threads_.size()); }

 private:
  std::vector<std::jthread> threads_;
};

inline constexpr std::chrono::milliseconds kCancellationPeriod{20};

/// Hundreds of threads wait for the network. Waking them at the usual period, to look for a
/// cancellation, would cost more than their requests.
inline constexpr std::chrono::milliseconds kNetworkCancellationPeriod{200};

void sleep_cancellably(std::chrono::duration<double> time);

/// Works like `signal.wait(lock, ready)`, but can be cancelled. If it throws, the lock is not held.
template <typename Ready>
void wait_cancellably(std::condition_variable& signal, std::unique_lock<std::mutex>& lock,
                      const Ready& ready, std::chrono::milliseconds period = kCancellationPeriod) {
  while (!signal.wait_for(lock, period, ready)) {
    lock.unlock();
    check_cancelled();
    lock.lock();
  }
}

}  // namespace headrace::inline core
