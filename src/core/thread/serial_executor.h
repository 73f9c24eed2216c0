#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>

#include "core/thread/cancellation.h"

namespace headrace::inline core {

/// Runs tasks in order on a thread of its own. After one has thrown, the rest are dropped.
/// Destroying it drops those that wait, and cancels the one under way.
class SerialExecutor {
 public:
  explicit SerialExecutor(const char* name) : name_(name) {}
  ~SerialExecutor();
  SerialExecutor(const SerialExecutor&) = delete;
  SerialExecutor& operator=(const SerialExecutor&) = delete;

  void add(std::function<void()> task);

  /// Whether all are done. Throws what a task threw.
  bool idle();

  /// Waits for that, open to cancellation.
  void finish();

 private:
  void work();

  const char* name_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;  ///< The first may be under way.
  std::exception_ptr failure_;
  bool stopping_ = false;
  ThreadGroup thread_;
};

}  // namespace headrace::inline core
