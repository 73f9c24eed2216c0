#pragma once

#include <functional>
#include <utility>

#include "core/thread/serial_executor.h"

namespace headrace::train {

/// Runs a `Checkpointer`'s writes in order, while training goes on. The fault simulator has its
/// own.
class WriteQueue {
 public:
  virtual ~WriteQueue() = default;
  virtual void add(std::function<void()> write) = 0;

  /// Waits until all writes are done, and throws what one of them threw.
  virtual void finish() = 0;
};

class ThreadWriteQueue : public WriteQueue {
 public:
  void add(std::function<void()> write) override { executor_.add(std::move(write)); }
  void finish() override { executor_.finish(); }

 private:
  SerialExecutor executor_{"hr-checkpoint"};
};

}  // namespace headrace::train
