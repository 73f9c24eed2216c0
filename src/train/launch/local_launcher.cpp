#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <mutex>

#include "core/fail.h"
#include "headrace/adapter/fork_server.h"
#include "storage/process/spawn.h"
#include "train/launch/launcher.h"

namespace headrace {
namespace {

class LocalLauncher : public Launcher {
 public:
  explicit LocalLauncher(std::vector<std::string> command) : command_(std::move(command)) {
    if (command_.empty()) fail<ArgumentError>("the fork server's command is empty");
    start();
  }
  LocalLauncher(const LocalLauncher&) = delete;
  LocalLauncher& operator=(const LocalLauncher&) = delete;
  ~LocalLauncher() override { server_->kill(); }

  train::WorkerSockets launch(int64_t /*place*/) override {
    auto [control, their_control] = storage::socket_pair(SOCK_STREAM);
    auto [output, their_output] = pipe_ends();
    auto [errors, their_errors] = pipe_ends();
    auto [exit_status, their_exit_status] = storage::socket_pair(SOCK_SEQPACKET);
    control.withhold_from_children();
    exit_status.withhold_from_children();
    const std::array theirs = {their_control.number(), their_output.number(), their_errors.number(),
                               their_exit_status.number()};
    const std::scoped_lock lock(mutex_);
    if (!storage::send_fork_request(server_->socket(), theirs)) {
      server_->kill();
      start();
      storage::send_fork_request(server_->socket(), theirs);
    }
    return {std::move(control), std::move(output), std::move(errors), std::move(exit_status)};
  }

 private:
  /// Output goes through pipes, as a socket cannot be opened again as /dev/stdout.
  static std::pair<storage::FileDescriptor, storage::FileDescriptor> pipe_ends() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0)
      storage::fail_system_call("create", "a pipe from a worker");
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    return {storage::FileDescriptor(ends[0], "pipe"), storage::FileDescriptor(ends[1], "pipe")};
  }

  void start() {
    server_ = std::make_unique<storage::ForkServerProcess>(storage::SpawnOptions{command_});
  }

  std::vector<std::string> command_;
  std::mutex mutex_;
  std::unique_ptr<storage::ForkServerProcess> server_;
};

}  // namespace

ForkServer::ForkServer(std::vector<std::string> command)
    : launcher_(std::make_shared<LocalLauncher>(std::move(command))) {}

}  // namespace headrace
