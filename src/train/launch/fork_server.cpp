#include "headrace/adapter/fork_server.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "train/ipc/channel.h"
#include "train/ipc/fd_passing.h"
#include "train/launch/huge_pages.h"
#include "train/launch/launcher.h"

namespace headrace {
namespace {

/// After this many workers have finished, a search is probably running. Moving to huge pages takes
/// 0.2 s, which the faster forks then repay.
constexpr int64_t kManyFinished = 8;

int alarm_socket = -1;

void notify_of_child(int /*signal*/) {
  const int error = errno;
  send(alarm_socket, "", 1, MSG_DONTWAIT);
  errno = error;
}

void handle(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | SA_NOCLDSTOP;
  sigaction(signal, &action, nullptr);
}

/// A job scheduler sends SIGINT or SIGTERM to every process of a job. Only the driver should react,
/// so that it can checkpoint first.
void leave_stop_signals_to_the_driver(bool leave) {
  for (const int signal : {SIGINT, SIGTERM}) handle(signal, leave ? +[](int) {} : SIG_DFL);
}

class Server {
 public:
  Server() : alarm_(train::socket_pair(SOCK_STREAM)) {
    alarm_socket = alarm_.second.number();
    handle(SIGCHLD, notify_of_child);
    leave_stop_signals_to_the_driver(true);
  }

  std::optional<int> run(const std::function<int64_t()>& fork) {
    while (true) {
      const bool requested = wait();
      reap();
      if (!requested) continue;
      auto sockets = train::receive_sockets(driver_.number());
      if (!sockets) break;
      if (sockets->size() < train::kWorkerSockets) continue;
      const auto pid = static_cast<pid_t>(fork());
      if (pid == 0) return become_worker(*sockets);
      if (pid < 0) continue;
      setpgid(pid, pid);
      train::send_status(sockets->back(), pid);
      children_.emplace(pid, Child{std::move(sockets->back())});
    }
    for (const auto& [pid, child] : children_) kill(-pid, SIGKILL);
    for (const auto& [pid, child] : children_) waitpid(pid, nullptr, 0);
    return std::nullopt;
  }

 private:
  struct Child {
    storage::FileDescriptor exit_status;
    bool killed = false;
  };

  /// Waits for an event, and kills each child whose exit status socket the driver has shut. Returns
  /// whether the driver has sent a request.
  bool wait() {
    std::vector<pollfd> watched = {{driver_.number(), POLLIN}, {alarm_.first.number(), POLLIN}};
    for (const auto& [pid, child] : children_) {
      watched.push_back({child.killed ? -1 : child.exit_status.number(), POLLIN});
    }
    if (poll(watched.data(), watched.size(), -1) < 0) return false;
    std::array<char, 256> notifications;
    recv(alarm_.first.number(), notifications.data(), notifications.size(), MSG_DONTWAIT);
    auto entry = watched.begin() + 2;
    for (auto& [pid, child] : children_) {
      if ((entry++)->revents == 0) continue;
      kill(-pid, SIGKILL);
      child.killed = true;
    }
    return watched[0].revents != 0;
  }

  void reap() {
    while (true) {
      siginfo_t ended{};
      // The child is reaped only after its process group is killed, so that the id cannot be reused
      // in between.
      if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid == 0) return;
      const auto child = children_.extract(ended.si_pid);
      if (child) kill(-ended.si_pid, SIGKILL);
      int status = 0;
      waitpid(ended.si_pid, &status, 0);
      if (child) train::send_status(child.mapped().exit_status, status);
      if (child && status == 0 && ++finished_ == kManyFinished) train::gather_into_huge_pages();
    }
  }

  int become_worker(const std::vector<storage::FileDescriptor>& sockets) const {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != pid_) _exit(1);
    handle(SIGCHLD, SIG_DFL);
    pthread_atfork(nullptr, nullptr, [] {
      struct sigaction current{};
      sigaction(SIGTERM, nullptr, &current);
      if (current.sa_handler != SIG_IGN) leave_stop_signals_to_the_driver(false);
    });
    dup2(sockets[1].number(), STDOUT_FILENO);
    dup2(sockets[2].number(), STDERR_FILENO);
    return fcntl(sockets[0].number(), F_DUPFD_CLOEXEC, 0);
  }

  storage::FileDescriptor driver_{ForkServer::kDescriptor, "the driver's socket"};
  pid_t pid_ = getpid();
  std::pair<storage::FileDescriptor, storage::FileDescriptor> alarm_;
  std::map<pid_t, Child> children_;
  int64_t finished_ = 0;
};

}  // namespace

std::optional<int> ForkServer::serve(const std::function<int64_t()>& fork) {
  return Server().run(fork);
}

}  // namespace headrace
