#pragma once

#include <poll.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/stopwatch.h"
#include "headrace/job.h"
#include "train/driver/gpu_view.h"
#include "train/ipc/channel.h"
#include "train/ipc/messages.h"
#include "train/launch/launcher.h"

namespace headrace::train {

/// The driver's view of one worker. Destroying it kills the worker.
class WorkerProcess {
 public:
  explicit WorkerProcess(WorkerSockets sockets);

  struct WorkerEvents {
    std::vector<message::FromWorker> messages;
    std::vector<Notice> lines;
    /// How it died, such as "exited with status 1". No event follows.
    std::optional<std::string> death;
    bool reusable = false;
  };

  void send(const message::ToWorker& message);
  void kill();

  /// Asks the worker to exit or, with `stay`, to become reusable. It is killed after
  /// `kExitSeconds`.
  void shut_down(bool stay);
  static constexpr double kExitSeconds = 5;

  /// Returns the descriptors to wait on before `collect`. If `output` is false, the worker's output
  /// stays in its pipes.
  [[nodiscard]] std::array<pollfd, 4> watched(bool output) const;
  WorkerEvents collect(bool output);

  [[nodiscard]] int64_t pid() const { return pid_; }
  void cancel_shutdown() { shutting_down_.reset(); }
  [[nodiscard]] bool shutting_down() const { return shutting_down_.has_value(); }
  [[nodiscard]] bool killed() const { return killed_; }

  /// Sets the label that is put before each line of its output.
  void set_name(const std::string& name) { label_ = '[' + name + "] "; }

  /// On a cluster, sets the node's address, which the message about its death names.
  void set_node(const std::string& address) { node_ = address; }

  /// It stays with the process from one trial to the next.
  [[nodiscard]] const GpuView& gpus() const { return gpus_; }
  void set_gpus(const GpuView& gpus) { gpus_ = gpus; }

 private:
  struct Output {
    storage::FileDescriptor pipe;
    Notice::Kind kind;
    std::string unfinished;
    bool closed = false;
  };

  std::optional<std::string> read_exit_status();
  void read_lines(Output& output, bool last, std::vector<Notice>& lines) const;

  Channel channel_;
  std::array<Output, 2> outputs_;
  storage::FileDescriptor exit_status_;
  std::string label_;
  std::string node_;
  GpuView gpus_;
  int64_t pid_ = 0;
  bool killed_ = false;
  std::optional<Stopwatch> shutting_down_;
};

}  // namespace headrace::train
