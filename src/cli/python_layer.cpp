#include "python_layer.h"

#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "headrace/error.h"
#include "stop_signal.h"

namespace headrace::cli {
namespace {

/// The one that started this program, else that of the environment whose `bin` it was found in.
std::string interpreter() {
  if (const char* const named = std::getenv("HEADRACE_PYTHON")) return named;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the kernel passes it.
  std::filesystem::path beside = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  beside.replace_filename("python");
  return access(beside.c_str(), X_OK) == 0 ? beside.string() : "python3";
}

}  // namespace

PythonLayer::PythonLayer(const std::string& module) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw IoError(fmt::format("cannot make a socket: {}", std::strerror(errno)));
  }
  socket_ = ends[0];
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, 3);
  // With -m, the working directory's Python files would be sent to a cluster's nodes.
  std::array<std::string, 3> words = {
      interpreter(), "-c",
      fmt::format("import sys; del sys.path[:sys.path[0] == '']; import {0}; {0}.main()", module)};
  std::array<char*, 4> arguments = {words[0].data(), words[1].data(), words[2].data(), nullptr};
  const int failure =
      posix_spawnp(&child_, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (failure == 0) return;
  close(socket_);
  throw IoError(fmt::format("cannot start '{}': {}; set HEADRACE_PYTHON to a Python with Headrace",
                            words[0], std::strerror(failure)));
}

PythonLayer::~PythonLayer() {
  close(socket_);
  if (answering_) kill(child_, SIGINT);
  while (waitpid(child_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void PythonLayer::send(std::string_view bytes) {
  answering_ = true;
  while (!bytes.empty()) {
    const ssize_t count = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    check_stop_signal();
    if (count < 0 && errno != EINTR) return;  // `receive` tells of its end.
    if (count > 0) bytes.remove_prefix(count);
  }
}

std::optional<std::string> PythonLayer::receive() {
  while (unread_.find('\n') == std::string::npos) {
    pollfd watched{socket_, POLLIN};
    const bool ready = poll(&watched, 1, 50) > 0;
    check_stop_signal();
    if (!ready) continue;
    std::array<char, 4096> piece{};
    const ssize_t count = read(socket_, piece.data(), piece.size());
    if (count <= 0) {
      throw IoError(fmt::format("'{}' has ended; HEADRACE_PYTHON must be a Python with Headrace",
                                interpreter()));
    }
    unread_.append(piece.data(), count);
  }
  std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  answering_ = !line.empty();
  return answering_ ? std::optional(line) : std::nullopt;
}

}  // namespace headrace::cli
