#include "dataset/map/process_pool.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <utility>

#include "core/fail.h"
#include "core/ipc/socket_messages.h"
#include "core/thread/cancellation.h"
#include "headrace/map.h"

namespace headrace::dataset {
namespace {

std::vector<std::string>& map_command() {
  static auto* const command = new std::vector<std::string>;  // Threads may outlive statics.
  return *command;
}

pid_t spawn(int socket) {
  std::vector<char*> arguments;
  for (std::string& argument : map_command()) arguments.push_back(argument.data());
  if (arguments.empty()) fail<StateError>("this dataset maps a function that only Python can run");
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket, kMapSocket);
  // Ctrl-C is for the loader's process, which may go on afterwards.
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGINT);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t id = 0;
  const int error =
      posix_spawn(&id, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  if (error != 0) storage::fail_system_call("start", arguments[0]);
  return id;
}

}  // namespace

class MapProcessPool::Process {
 public:
  explicit Process(storage::FileDescriptor socket) : socket_(std::move(socket)) {
    socket_.withhold_from_children();
  }

  static std::unique_ptr<Process> start() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      storage::fail_system_call("make", "a socket");
    const storage::FileDescriptor theirs(ends[1], "the socket of a map");
    auto process = std::make_unique<Process>(storage::FileDescriptor(ends[0], theirs.name()));
    process->id_ = spawn(theirs.number());
    return process;
  }

  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { end(); }

  [[nodiscard]] bool broken() const { return broken_; }

  Buffer call(const std::string& spec, const Buffer& request, const BufferPool& pool) {
    if (owes_answer_) {
      const SocketMessage earlier = await(pool);
      if (asked_ < 2) check(earlier, /*fatal=*/true);
    }
    if (asked_ == 0) check(ask(cell_of(spec), pool), /*fatal=*/true);
    const SocketMessage reply = ask(request.as<const std::byte>(), pool);
    check(reply, /*fatal=*/false);
    return reply.content;
  }

 private:
  SocketMessage ask(Cell content, const BufferPool& pool) {
    send_message(socket_.number(), MessageStatus::kDone, content);
    ++asked_;
    owes_answer_ = true;
    return await(pool);
  }

  /// If this is cancelled, the answer stays owed, and the next call passes over it.
  SocketMessage await(const BufferPool& pool) {
    await_message(socket_.number());
    broken_ = true;
    std::optional<SocketMessage> message = receive_message(socket_.number(), pool);
    if (!message) {
      const int status = end();
      fail<Error>(
          "a process of map() {} before it had answered; it may have crashed or run out of memory. "
          "With processes=0 the function runs in this process",
          WIFSIGNALED(status) ? fmt::format("was ended by signal {}", WTERMSIG(status))
                              : fmt::format("exited with status {}", WEXITSTATUS(status)));
    }
    broken_ = owes_answer_ = false;
    return std::move(*message);
  }

  void check(const SocketMessage& message, bool fatal) {
    if (message.status == MessageStatus::kDone) return;
    broken_ = fatal;
    throw_if_failed(message.status, text_of(message.content.as<const std::byte>()));
  }

  /// Ends the process, and returns its wait status. One that has failed gets a moment to exit by
  /// itself.
  int end() {
    int status = 0;
    const pid_t id = std::exchange(id_, 0);
    if (id == 0 || guard_.forked()) return status;
    for (int tries = broken_ ? 100 : 0; tries > 0; --tries) {
      if (waitpid(id, &status, WNOHANG) != 0) return status;
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    kill(id, SIGKILL);
    while (waitpid(id, &status, 0) < 0 && errno == EINTR) {
    }
    return status;
  }

  storage::FileDescriptor socket_;
  pid_t id_ = 0;
  ForkGuard guard_;
  int64_t asked_ = 0;
  bool owes_answer_ = true;
  bool broken_ = false;
};

MapProcessPool::MapProcessPool(std::string spec, int64_t most,
                               const std::shared_ptr<storage::FileDescriptor>& socket)
    : spec_(std::move(spec)), most_(socket ? 1 : most), given_socket_(socket != nullptr) {
  if (socket) idle_.push_back(std::make_unique<Process>(std::move(*socket)));
}

MapProcessPool::~MapProcessPool() = default;

std::unique_ptr<MapProcessPool::Process> MapProcessPool::borrow() {
  std::unique_lock lock(mutex_);
  if (guard_.forked()) {
    idle_.clear();
    lent_ = 0;
    guard_ = {};
  }
  wait_cancellably(returned_, lock, [this] { return lent_ < most_; });
  if (idle_.empty()) idle_.push_back(Process::start());
  ++lent_;
  std::unique_ptr<Process> process = std::move(idle_.back());
  idle_.pop_back();
  return process;
}

void MapProcessPool::give_back(std::unique_ptr<Process> process) {
  if (process->broken()) process.reset();
  const std::scoped_lock lock(mutex_);
  if (process) idle_.push_back(std::move(process));
  --lent_;
  returned_.notify_one();
}

void MapProcessPool::stop_idle() {
  const std::scoped_lock lock(mutex_);
  if (!given_socket_) idle_.clear();
}

Buffer MapProcessPool::call(const Buffer& request, const BufferPool& pool) {
  const auto back = [this](Process* process) { give_back(std::unique_ptr<Process>(process)); };
  return std::unique_ptr<Process, decltype(back)>(borrow().release(), back)
      ->call(spec_, request, pool);
}

}  // namespace headrace::dataset

namespace headrace {

void set_map_command(std::vector<std::string> command) {
  dataset::map_command() = std::move(command);
}

}  // namespace headrace
