#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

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

/// What a framework needs to connect one group's ranks. Its calls are those of `Context`.
class GroupStore {
 public:
  virtual ~GroupStore() = default;
  [[nodiscard]] virtual int64_t rank() const = 0;
  [[nodiscard]] virtual int64_t world_size() const = 0;
  virtual void set(const std::string& key, const std::string& value) = 0;
  virtual std::optional<std::string> get(const std::string& key, bool wait) = 0;
  virtual int64_t add(const std::string& key, int64_t amount) = 0;
  virtual void wait_for(const std::function<bool()>& done) = 0;
};
using Switchboard = GroupStore;

/// Gives every rank's bytes, by rank; the caller's own may be left out.
using AllGather = std::function<std::vector<std::string>(std::string_view)>;

/// What a worker runs. Any of these may throw.
struct WorkerProgram {
  /// Once for each run, with the job's `program` and the index of the worker's GPU.
  std::function<void(const std::string&, std::optional<int64_t>)> prepare;

  /// For each group that the worker is in. Returns the run's value; only rank 0's is kept.
  std::function<std::string(const std::shared_ptr<Context>&)> enter;

  /// After each entry, once what it attached is saved. It frees what the entry held.
  std::function<void()> leave;

  /// Before `enter`, for a group on several machines: how its ranks meet.
  std::function<AllGather(const std::shared_ptr<GroupStore>&)> connect;
};

/// Serves the driver at the other end of `descriptor`, once in a process. When it returns, the
/// process has a few seconds to exit.
void run_worker(int descriptor, const WorkerProgram& program);

}  // namespace headrace
