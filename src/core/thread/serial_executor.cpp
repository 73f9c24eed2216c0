#include "core/thread/serial_executor.h"

namespace headrace::inline core {

SerialExecutor::~SerialExecutor() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

void SerialExecutor::add(std::function<void()> task) {
  std::unique_lock lock(mutex_);
  if (failure_) return;
  tasks_.push_back(std::move(task));
  if (thread_.size() == 0) thread_.start(name_, [this] { work(); });
  lock.unlock();
  changed_.notify_all();
}

bool SerialExecutor::idle() {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  return tasks_.empty();
}

void SerialExecutor::finish() {
  std::unique_lock lock(mutex_);
  wait_cancellably(changed_, lock, [this] { return tasks_.empty(); });
  if (failure_) std::rethrow_exception(failure_);
}

void SerialExecutor::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return stopping_ || !tasks_.empty(); });
    if (stopping_) return;
    std::function<void()> task = std::move(tasks_.front());
    lock.unlock();
    std::exception_ptr failure;
    try {
      task();
    } catch (...) {
      failure = std::current_exception();
    }
    task = nullptr;
    lock.lock();
    tasks_.pop_front();
    failure_ = failure;
    if (failure) tasks_.clear();
    if (tasks_.empty()) changed_.notify_all();
  }
}

}  // namespace headrace::inline core
