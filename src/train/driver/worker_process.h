#pragma once

#include <poll.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/stopwatch.h"
#include "headrace/job.h"
#include "train/ipc/channel.h"
#include "train/ipc/messages.h"
#include "train/launch/launcher.h"

namespace headrace::train {

/// The driver's view of one worker. Destroying it kills the worker.
class WorkerProcess {
 public:
  explicit WorkerProcess(WorkerSockets sockets);

  struct WorkerEvents {
    std::vector<message::FromWorker> news;
    std::vector<Notice> lines;
    std::optional<std::string> death;  ///< Such as "was killed by SIGKILL". Nothing follows it.
    bool spare = false;
  };

  void send(const message::ToWorker& order);
  void kill();

  /// Asks it to exit or, with `stay`, to become spare. It is killed if it takes too long.
  void dismiss(bool stay);
  static constexpr double kExitSeconds = 5;

  /// What to wait for before `collect`. Output that is not wanted stays in its pipes.
  [[nodiscard]] std::array<pollfd, 4> watched(bool output) const;
  WorkerEvents collect(bool output);

  [[nodiscard]] int64_t pid() const { return pid_; }
  void retain() { dismissed_.reset(); }
  [[nodiscard]] bool dismissed() const { return dismissed_.has_value(); }
  [[nodiscard]] bool killed() const { return killed_; }

  /// Marks its output from now on.
  void set_name(const std::string& name) { label_ = '[' + name + "] "; }

  /// On a cluster: its node's address, for the news of its death.
  void set_node(const std::string& address) { node_ = address; }

 private:
  struct Output {
    storage::FileDescriptor pipe;
    Notice::Kind kind;
    std::string unfinished;
    bool closed = false;
  };

  std::optional<std::string> read_fate();
  void read_lines(Output& output, bool last, std::vector<Notice>& lines) const;

  Channel channel_;
  std::array<Output, 2> outputs_;
  storage::FileDescriptor fate_;
  std::string label_;
  std::string node_;
  int64_t pid_ = 0;
  bool killed_ = false;
  std::optional<Stopwatch> dismissed_;
};

}  // namespace headrace::train
