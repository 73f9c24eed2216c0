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
  FunctionError(const std::string& traceback, std::string exception, bool fatal,
                bool device_lost = false)
      : std::runtime_error(traceback),
        exception(std::move(exception)),
        fatal(fatal),
        device_lost(device_lost) {}

  std::string exception;  ///< The driver returns it as `TrainingError::exception`.
  bool fatal;             ///< Trying again cannot help.
  bool device_lost;       ///< This process can no longer use its device, and must be replaced.
};

/// The key-value store through which a framework connects one group's ranks, like `c10d::Store`.
/// Its methods are the same as those of `Context`.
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

/// Returns every rank's bytes, by rank. The caller's own may be left empty.
using AllGather = std::function<std::vector<std::string>(std::string_view)>;

/// Fills the buffers of the `receivers` with those of rank 0. Only those ranks call it.
using Broadcast = std::function<void(const std::vector<int64_t>& receivers,
                                     const std::vector<SavedBuffer>& buffers)>;

/// Cuts `sent` into a part for each rank, and fills `received` with the parts that they send to
/// this one. The vectors have the parts' sizes, by rank.
using AllToAll = std::function<void(const SavedBuffer& sent, const std::vector<int64_t>&,
                                    const SavedBuffer& received, const std::vector<int64_t>&)>;

/// What a worker runs. Any of these may throw.
struct WorkerProgram {
  /// Called once for each run, with the job's `program` and the index of the worker's GPU.
  std::function<void(const std::string&, std::optional<int64_t>)> prepare;

  /// Calls the training function, once for each attempt. Only rank 0's return value is kept.
  std::function<std::string(const std::shared_ptr<Context>&)> enter;

  /// Called after each attempt, once the attached state is saved. It frees what the attempt held.
  std::function<void()> leave;

  /// Called before `enter` if the group spans machines. Returns the all-gather that the ranks use
  /// for control messages.
  std::function<AllGather(const std::shared_ptr<GroupStore>&)> connect;

  /// Returns a text that changes if the function is given another step limit, and that is the same
  /// when the same command is run again. By default it is a hash of the job's `program`.
  std::function<std::string()> key;

  /// Optional. It is called on another thread while `enter` runs, if the group has been broken for
  /// seconds, and must neither block nor throw. It should make the function throw `Regroup`. A
  /// worker that stays blocked is replaced, and the state in its memory is lost.
  std::function<void()> interrupt;

  /// Optional. It sends state between machines, which otherwise travels through the all-gather.
  Broadcast broadcast;

  /// Optional. It does the same for the pieces of a sharded state.
  AllToAll all_to_all;

  /// Optional. Called after `prepare`, it returns the largest `ranks_per_slice` of the loaders.
  std::function<int64_t()> ranks_per_slice;
};

/// Serves the driver at the other end of `descriptor`. Call it once in a process. When it returns,
/// the process has a few seconds to exit.
void run_worker(int descriptor, const WorkerProgram& program);

}  // namespace headrace
