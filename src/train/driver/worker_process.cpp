#include "train/driver/worker_process.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "core/ipc/wire.h"

namespace headrace::train {
namespace {

constexpr size_t kMaxLineBytes = 65536;

std::string describe_end(int status) {
  if (WIFEXITED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  if (WTERMSIG(status) == SIGKILL) return "was killed (SIGKILL), by someone or for lack of memory";
  return fmt::format("died of signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

}  // namespace

WorkerProcess::WorkerProcess(WorkerSockets sockets)
    : channel_(std::move(sockets.control)),
      outputs_{{{std::move(sockets.output), Notice::Kind::kOutput},
                {std::move(sockets.error_output), Notice::Kind::kErrorOutput}}},
      exit_status_(std::move(sockets.exit_status)) {}

void WorkerProcess::send(const message::ToWorker& message) {
  channel_.send(wire::encode(message));
}

void WorkerProcess::kill() {
  killed_ = true;
  shutdown(exit_status_.number(), SHUT_WR);
}

void WorkerProcess::shut_down(bool stay) {
  send(message::Shutdown{stay});
  shutting_down_.emplace();
}

std::array<pollfd, 4> WorkerProcess::watched(bool output) const {
  const auto pipe = [&](const Output& it) { return output && !it.closed ? it.pipe.number() : -1; };
  const auto events = static_cast<short>(channel_.has_unsent() ? POLLIN | POLLOUT : POLLIN);
  return {{{channel_.closed() ? -1 : channel_.descriptor(), events},
           {exit_status_.number(), POLLIN},
           {pipe(outputs_[0]), POLLIN},
           {pipe(outputs_[1]), POLLIN}}};
}

std::optional<std::string> WorkerProcess::read_exit_status() {
  while (true) {
    int number = 0;
    const ssize_t count = recv(exit_status_.number(), &number, sizeof number, MSG_DONTWAIT);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return std::nullopt;
    if (count <= 0 && !node_.empty()) return fmt::format("was lost with its node {}", node_);
    if (count <= 0) {
      return pid_ != 0 ? "was lost with its fork server"
                       : "could not be started: the fork server failed; see its error output";
    }
    if (pid_ != 0)
      return (node_.empty() ? "" : "on " + node_ + " ") +
             (killed_ ? "was killed" : describe_end(number));
    pid_ = number;
  }
}

void WorkerProcess::read_lines(Output& output, bool last, std::vector<Notice>& lines) const {
  std::array<char, kMaxLineBytes> piece;
  const ssize_t count = output.closed ? 0 : read(output.pipe.number(), piece.data(), piece.size());
  output.closed = count == 0;
  if (count > 0) output.unfinished.append(piece.data(), count);
  std::string_view rest = output.unfinished;
  while (!rest.empty()) {
    // A progress bar draws itself anew after each carriage return.
    const size_t start = rest.front() == '\r' ? 1 : 0;
    const size_t end = rest.find_first_of("\r\n", start);
    const bool bar = start == 1 && rest.size() > 1;
    if (end == std::string::npos && !bar && !last && rest.size() < kMaxLineBytes) break;
    const std::string_view line = rest.substr(0, end);
    rest.remove_prefix(line.size());
    const bool ended = rest.starts_with('\n') || (rest.empty() && (last || !bar));
    if (rest.starts_with('\n')) rest.remove_prefix(1);
    const std::string_view text = line.substr(start);
    lines.push_back(
        {output.kind, fmt::format("{}{}{}{}", line.substr(0, start), text.empty() ? "" : label_,
                                  text, ended ? "\n" : "")});
  }
  output.unfinished = std::string(rest);
}

WorkerProcess::WorkerEvents WorkerProcess::collect(bool output) {
  if (shutting_down_ && shutting_down_->seconds() > kExitSeconds) kill();
  // The exit status is read first, so that all of a dead worker's messages are in the socket by
  // now.
  WorkerEvents events{.death = read_exit_status()};
  channel_.flush();
  for (const std::string& bytes : channel_.receive()) {
    const auto& message = events.messages.emplace_back(wire::decode<message::FromWorker>(bytes));
    events.reusable |= std::holds_alternative<message::Reusable>(message) && !killed_;
  }
  const bool last = events.death || events.reusable;
  if (output || last) {
    for (Output& it : outputs_) read_lines(it, last, events.lines);
  }
  return events;
}

}  // namespace headrace::train
