#include "storage/process/fork_loop.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <map>
#include <thread>

#include "core/ipc/wire.h"
#include "storage/process/nested_servers.h"
#include "storage/process/spawn.h"

namespace headrace::storage {
namespace {

int child_alarm_socket = -1;
int parent_server_socket = -1;

void notify_of_child(int /*signal*/) {
  const int error = errno;
  send(child_alarm_socket, "", 1, MSG_DONTWAIT);
  errno = error;
}

void handle_signal(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | SA_NOCLDSTOP;
  sigaction(signal, &action, nullptr);
}

/// A job scheduler sends SIGINT or SIGTERM to every process of a job. Only the driver should react,
/// so that it can checkpoint first.
void leave_stop_signals_to_the_driver(bool leave) {
  for (const int signal : {SIGINT, SIGTERM}) handle_signal(signal, leave ? +[](int) {} : SIG_DFL);
}

/// Returns a copy that outlives the server's objects.
int kept_number(const FileDescriptor& descriptor) {
  return fcntl(descriptor.number(), F_DUPFD_CLOEXEC, kForkRequestSocket + 1);
}

ForkRoute route_of(const ForkRequest& request) {
  if (request.descriptors.size() <= ForkRequest::kRoute) return {};
  const FileDescriptor& file = request.descriptors[ForkRequest::kRoute];
  std::string bytes(file.size(), '\0');
  file.read(0, std::as_writable_bytes(std::span(bytes)));
  return wire::decode<ForkRoute>(bytes);
}

class ForkLoop {
 public:
  ForkLoop(const std::function<int64_t()>& fork, const std::function<void(int)>& on_exit)
      : fork_(fork), on_exit_(on_exit) {
    child_alarm_socket = alarm_.second.number();
    handle_signal(SIGCHLD, notify_of_child);
    leave_stop_signals_to_the_driver(true);
  }

  std::optional<Forked> run() {
    while (true) {
      const std::optional<int> socket = wait();
      reap();
      if (!socket) continue;
      std::optional<ForkRequest> request = receive_fork_request(*socket);
      if (!request) break;
      if (request->descriptors.empty()) continue;
      if (std::optional<Forked> forked = answer(*request)) return forked;
    }
    for (const auto& [pid, child] : children_) kill(-pid, SIGKILL);
    nested_.end_all();
    for (const auto& [pid, child] : children_) {
      int status = 0;
      waitpid(pid, &status, 0);
      send_status(child.exit_status, status);
    }
    return std::nullopt;
  }

  /// In a nested server that has just been forked, this is where its requests arrive.
  [[nodiscard]] int nested_socket() const { return nested_socket_; }

 private:
  struct Child {
    FileDescriptor exit_status;
    bool killed = false;
  };

  /// Waits for an event, and kills each child whose exit status socket its requester has shut.
  /// Returns a socket on which a request has arrived.
  std::optional<int> wait() {
    std::vector<pollfd> watched = {{parent_.number(), POLLIN},
                                   {from_children_.first.number(), POLLIN},
                                   {alarm_.first.number(), POLLIN}};
    for (const auto& [pid, child] : children_) {
      watched.push_back({child.killed ? -1 : child.exit_status.number(), POLLIN});
    }
    const int milliseconds = nested_.watch(watched);
    if (poll(watched.data(), watched.size(), milliseconds) < 0) return std::nullopt;
    std::array<char, 256> notifications;
    recv(alarm_.first.number(), notifications.data(), notifications.size(), MSG_DONTWAIT);
    auto entry = watched.begin() + 3;
    for (auto& [pid, child] : children_) {
      if ((entry++)->revents == 0) continue;
      kill(-pid, SIGKILL);
      child.killed = true;
    }
    nested_.update({entry, watched.end()});
    for (const pollfd& socket : std::span(watched).first(2)) {
      if (socket.revents != 0) return socket.fd;
    }
    return std::nullopt;
  }

  void reap() {
    while (true) {
      siginfo_t ended{};
      // The child is reaped only after its process group is killed, so that the id cannot be reused
      // in between.
      if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid == 0) return;
      kill(-ended.si_pid, SIGKILL);
      int status = 0;
      waitpid(ended.si_pid, &status, 0);
      nested_.note_exit(ended.si_pid, status);
      const auto child = children_.extract(ended.si_pid);
      if (child.empty()) continue;
      send_status(child.mapped().exit_status, status);
      if (on_exit_) on_exit_(status);
    }
  }

  std::optional<Forked> answer(ForkRequest& request) {
    try {
      const ForkRoute route = route_of(request);
      if (request.servers_passed >= route.servers.size()) return start_process(request);
      const NestedServer& next = route.servers[request.servers_passed];
      if (nested_.forward(next.key, request)) return std::nullopt;
      if (std::optional<Forked> forked = start_server(next, route, request)) return forked;
      if (nested_.forward(next.key, request)) return std::nullopt;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the requester is told below.
    }
    // Closing would not be enough, since the servers before this one hold the socket too.
    shutdown(request.descriptors[ForkRequest::kExitStatus].number(), SHUT_RDWR);
    return std::nullopt;
  }

  std::optional<Forked> start_process(ForkRequest& request) {
    const pid_t pid = fork_for(request);
    if (pid != 0) {
      FileDescriptor& exit_status = request.descriptors[ForkRequest::kExitStatus];
      send_status(exit_status, pid);
      children_.emplace(pid, Child{std::move(exit_status)});
      return std::nullopt;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != pid_) _exit(1);
    pthread_atfork(nullptr, nullptr, [] {
      struct sigaction current{};
      sigaction(SIGTERM, nullptr, &current);
      if (current.sa_handler != SIG_IGN) leave_stop_signals_to_the_driver(false);
    });
    parent_server_socket = kept_number(from_children_.second);
    return Forked{kept_number(request.descriptors[ForkRequest::kControl])};
  }

  /// A nested server is not killed when this one dies. It sees its socket close, and then still
  /// ends the process groups of its children.
  std::optional<Forked> start_server(const NestedServer& server, const ForkRoute& route,
                                     const ForkRequest& request) {
    auto [ours, theirs] = socket_pair(SOCK_SEQPACKET);
    const pid_t pid = server.command.empty()
                          ? fork_for(request)
                          : spawn({server.command, route.environment, route.folder,
                                   request.descriptors[ForkRequest::kOutput].number(),
                                   request.descriptors[ForkRequest::kErrorOutput].number()},
                                  theirs.number());
    if (pid != 0) {
      nested_.add(server, pid, std::move(ours));
      return std::nullopt;
    }
    nested_socket_ = kept_number(theirs);
    return Forked{kept_number(request.descriptors[ForkRequest::kAttachment]), route};
  }

  /// The child leads a process group, and writes to the requester's output.
  pid_t fork_for(const ForkRequest& request) {
    const auto pid = static_cast<pid_t>(fork_());
    if (pid < 0) throw Error("the fork server cannot fork");
    setpgid(pid, pid);
    if (pid != 0) return pid;
    handle_signal(SIGCHLD, SIG_DFL);
    dup2(request.descriptors[ForkRequest::kOutput].number(), STDOUT_FILENO);
    dup2(request.descriptors[ForkRequest::kErrorOutput].number(), STDERR_FILENO);
    return 0;
  }

  const std::function<int64_t()>& fork_;
  const std::function<void(int)>& on_exit_;
  FileDescriptor parent_{kForkRequestSocket, "the fork server's socket"};
  pid_t pid_ = getpid();
  std::pair<FileDescriptor, FileDescriptor> alarm_ = socket_pair(SOCK_STREAM);
  std::pair<FileDescriptor, FileDescriptor> from_children_ = socket_pair(SOCK_SEQPACKET);
  std::map<pid_t, Child> children_;
  NestedServers nested_;
  int nested_socket_ = -1;
};

}  // namespace

std::optional<Forked> serve_forks(const std::function<int64_t()>& fork,
                                  const std::function<void(int)>& on_exit) {
  std::optional<ForkLoop> loop(std::in_place, fork, on_exit);
  std::optional<Forked> forked = loop->run();
  const FileDescriptor socket(loop->nested_socket(), "the fork server's socket");
  // A child closes all that the server holds.
  loop.reset();
  if (socket.number() >= 0) dup3(socket.number(), kForkRequestSocket, O_CLOEXEC);
  return forked;
}

std::optional<int> parent_fork_server() {
  return parent_server_socket < 0 ? std::nullopt : std::optional(parent_server_socket);
}

void load_while_wanted(const std::function<void()>& load) {
  const auto done = socket_pair(SOCK_STREAM);
  const std::jthread watch([&](const std::stop_token& stop) {
    const std::stop_callback wake(stop, [&] { shutdown(done.first.number(), SHUT_RDWR); });
    std::array<pollfd, 2> watched{
        {{kForkRequestSocket, POLLRDHUP}, {done.second.number(), POLLIN}}};
    while (poll(watched.data(), watched.size(), -1) < 0) {
    }
    if (watched[0].revents != 0) kill(0, SIGKILL);
  });
  load();
}

}  // namespace headrace::storage
