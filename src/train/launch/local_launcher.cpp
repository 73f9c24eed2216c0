#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <mutex>

#include "core/fail.h"
#include "core/thread/fork_guard.h"
#include "headrace/adapter/fork_server.h"
#include "train/ipc/channel.h"
#include "train/ipc/fd_passing.h"
#include "train/launch/launcher.h"

namespace headrace {
namespace {

/// Starts the fork server in a session of its own, so that a terminal's Ctrl-C reaches only the
/// driver.
pid_t spawn(std::vector<std::string> command, int socket) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, socket, ForkServer::kDescriptor);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  std::vector<char*> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  pid_t pid = 0;
  const int error = posix_spawn(&pid, arguments[0], &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  errno = error;
  if (error != 0) storage::fail_system_call("run", command[0]);
  return pid;
}

class LocalLauncher : public Launcher {
 public:
  explicit LocalLauncher(std::vector<std::string> command) : command_(std::move(command)) {
    if (command_.empty()) fail<ArgumentError>("the fork server's command is empty");
    start();
  }
  LocalLauncher(const LocalLauncher&) = delete;
  LocalLauncher& operator=(const LocalLauncher&) = delete;
  ~LocalLauncher() override {
    if (!guard_.forked()) end();
  }

  train::WorkerSockets launch(int64_t /*place*/) override {
    auto [control, their_control] = train::socket_pair(SOCK_STREAM);
    auto [output, their_output] = pipe_ends();
    auto [errors, their_errors] = pipe_ends();
    auto [exit_status, their_exit_status] = train::socket_pair(SOCK_SEQPACKET);
    control.withhold_from_children();
    exit_status.withhold_from_children();
    const std::array theirs = {their_control.number(), their_output.number(), their_errors.number(),
                               their_exit_status.number()};
    const std::scoped_lock lock(mutex_);
    if (!train::send_sockets(socket_->number(), theirs)) {
      end();
      start();
      train::send_sockets(socket_->number(), theirs);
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
    auto [ours, theirs] = train::socket_pair(SOCK_SEQPACKET);
    ours.withhold_from_children();
    pid_ = spawn(command_, theirs.number());
    socket_ = std::move(ours);
  }

  /// Kills the fork server. Its workers die with it.
  void end() {
    if (pid_ == 0) return;
    if (waitpid(pid_, nullptr, WNOHANG) == 0) {
      kill(pid_, SIGKILL);
      waitpid(pid_, nullptr, 0);
    }
    pid_ = 0;
  }

  std::vector<std::string> command_;
  ForkGuard guard_;
  std::mutex mutex_;
  std::optional<storage::FileDescriptor> socket_;
  pid_t pid_ = 0;
};

}  // namespace

ForkServer::ForkServer(std::vector<std::string> command)
    : launcher_(std::make_shared<LocalLauncher>(std::move(command))) {}

}  // namespace headrace
