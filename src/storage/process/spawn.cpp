#include "storage/process/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <tuple>
#include <utility>

namespace headrace::storage {
namespace {

std::vector<char*> null_terminated(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

void add_file_actions(posix_spawn_file_actions_t& files, const SpawnOptions& options, int socket) {
  posix_spawn_file_actions_adddup2(&files, socket, kForkRequestSocket);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (options.output) {
    posix_spawn_file_actions_adddup2(&files, *options.output, STDOUT_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  }
  if (options.error_output) {
    posix_spawn_file_actions_adddup2(&files, *options.error_output, STDERR_FILENO);
  }
}

/// Keeps this process in a folder while it lives. The wheels are for glibc 2.28, whose
/// `posix_spawn` cannot change the child's folder alone.
class FolderVisit {
 public:
  explicit FolderVisit(const std::string& folder) : home_(FileDescriptor::try_open(".", O_PATH)) {
    if (chdir(folder.c_str()) != 0) fail_system_call("enter", folder);
  }
  FolderVisit(const FolderVisit&) = delete;
  FolderVisit& operator=(const FolderVisit&) = delete;
  ~FolderVisit() {
    if (home_) std::ignore = fchdir(home_->number());
  }

 private:
  std::optional<FileDescriptor> home_;
};

}  // namespace

std::vector<std::string> current_environment() {
  std::vector<std::string> variables;
  for (char* const* entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    variables.emplace_back(*entry);
  }
  return variables;
}

pid_t spawn(SpawnOptions options, int socket) {
  std::optional<FolderVisit> visit;
  if (!options.folder.empty()) visit.emplace(options.folder);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  add_file_actions(files, options, socket);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  const std::vector<char*> arguments = null_terminated(options.command);
  pid_t pid = 0;
  const int error = posix_spawn(&pid, arguments[0], &files, &attributes, arguments.data(),
                                null_terminated(options.environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  errno = error;
  if (error != 0) fail_system_call("run", options.command[0]);
  return pid;
}

ForkServerProcess::ForkServerProcess(SpawnOptions options) {
  auto [ours, theirs] = socket_pair(SOCK_SEQPACKET);
  ours.withhold_from_children();
  pid_ = spawn(std::move(options), theirs.number());
  socket_ = std::move(ours);
}

ForkServerProcess::~ForkServerProcess() {
  if (guard_.forked() || waitpid(pid_, nullptr, WNOHANG) != 0) return;
  shutdown(socket(), SHUT_RDWR);
  ::kill(pid_, SIGCONT);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void ForkServerProcess::kill() const {
  siginfo_t ended{};
  // The id may belong to another process if something else has reaped the server.
  if (guard_.forked() || waitid(P_PID, pid_, &ended, WEXITED | WNOHANG | WNOWAIT) != 0) return;
  ::kill(pid_, SIGKILL);
}

}  // namespace headrace::storage
