#include "python_layer.h"

#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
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

/// Returns the Python that started this program, or else the Python of the environment whose `bin`
/// holds this program.
std::string interpreter() {
  if (const char* const named = std::getenv("HEADRACE_PYTHON")) return named;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the kernel passes it.
  std::filesystem::path beside = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  beside.replace_filename("python");
  return access(beside.c_str(), X_OK) == 0 ? beside.string() : "python3";
}

/// Python is not started with -m, because files in the working directory could then shadow
/// packages, and would be sent to a cluster's nodes.
std::vector<std::string> command_for(const std::string& module) {
  return {
      interpreter(), "-c",
      fmt::format("import sys; del sys.path[:sys.path[0] == '']; import {0}; {0}.main()", module)};
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

[[noreturn]] void fail_to_start(int error) {
  throw IoError(fmt::format("cannot start '{}': {}; set HEADRACE_PYTHON to a Python with Headrace",
                            interpreter(), std::strerror(error)));
}

}  // namespace

void become_python(const std::string& module, const std::vector<std::string>& arguments) {
  std::vector<std::string> words = command_for(module);
  words.insert(words.end(), arguments.begin(), arguments.end());
  execvp(words[0].c_str(), pointers_to(words).data());
  fail_to_start(errno);
}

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
  std::vector<std::string> words = command_for(module);
  const std::vector<char*> arguments = pointers_to(words);
  const int failure =
      posix_spawnp(&child_, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (failure == 0) return;
  close(socket_);
  fail_to_start(failure);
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
