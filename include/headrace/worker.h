#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "headrace/context.h"

namespace headrace {

/// A training function's exception, described by the language that it is written in.
class FunctionError : public std::runtime_error {
 public:
  FunctionError(const std::string& traceback, std::string exception, bool fatal)
      : std::runtime_error(traceback), exception(std::move(exception)), fatal(fatal) {}

  std::string exception;  ///< Comes back as `TrainingError::exception`.
  bool fatal;             ///< Trying again cannot help.
};

/// What a worker runs. Any of these may throw.
struct WorkerProgram {
  /// Once for each run, with the job's `program` and the index of the worker's GPU.
  std::function<void(const std::string&, std::optional<int64_t>)> prepare;

  /// For each group that the worker is in. Returns the run's value; only rank 0's is kept.
  std::function<std::string(const std::shared_ptr<Context>&)> enter;

  /// After each entry, once what it attached is saved. It frees what the entry held.
  std::function<void()> leave;
};

/// Serves the driver at the other end of `descriptor`, once in a process. When it returns, the
/// process has a few seconds to exit.
void run_worker(int descriptor, const WorkerProgram& program);

}  // namespace headrace
