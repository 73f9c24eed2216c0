#pragma once

#include <memory>

#include "headrace/adapter/worker.h"
#include "headrace/fit_options.h"

namespace headrace {

class Launcher;

/// Makes a thread of this process the only worker of one job, so that a debugger sees the training
/// function. Pass it to the `Job`, and then call `serve`.
class CallingThread {
 public:
  CallingThread();
  ~CallingThread();
  CallingThread(const CallingThread&) = delete;
  CallingThread& operator=(const CallingThread&) = delete;

  /// Works for the job until the job has no more use for it. Call it once.
  void serve(const WorkerProgram& program);

  // The job uses these.

  /// Returns the options for one worker that cannot be replaced, and that may pause for any time.
  [[nodiscard]] static FitOptions adapt(FitOptions options);
  [[nodiscard]] std::shared_ptr<Launcher> take_launcher();

 private:
  struct Sockets;
  std::unique_ptr<Sockets> sockets_;
  std::shared_ptr<Launcher> launcher_;
};

}  // namespace headrace
