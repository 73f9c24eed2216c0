#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>

#include "core/thread/cancellation.h"

namespace headrace::inline core {

/// Runs tasks in order on a thread of its own. If a task throws, the remaining ones are dropped.
/// The destructor drops the queued tasks, and cancels the running one.
class SerialExecutor {
 public:
  explicit SerialExecutor(const char* name) : name_(name) {}
  ~SerialExecutor();
  SerialExecutor(const SerialExecutor&) = delete;
  SerialExecutor& operator=(const SerialExecutor&) = delete;

  void add(std::function<void()> task);

  /// Returns whether all tasks are done. Throws what a task threw.
  bool idle();

  /// Waits until all tasks are done, and throws what a task threw. The wait can be cancelled.
  void finish();

 private:
  void work();

  const char* name_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;  ///< The first may be running.
  std::exception_ptr failure_;
  bool stopping_ = false;
  ThreadGroup thread_;
};

}  // namespace headrace::inline core
