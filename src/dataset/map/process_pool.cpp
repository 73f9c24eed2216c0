#include "dataset/map/process_pool.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <utility>

#include "core/fail.h"
#include "core/ipc/socket_messages.h"
#include "core/thread/cancellation.h"
#include "storage/process/fork_request.h"

namespace headrace::dataset {

class MapProcessPool::Process {
 public:
  explicit Process(storage::FileDescriptor socket) : socket_(std::move(socket)) {
    socket_.withhold_from_children();
  }

  static std::unique_ptr<Process> start(MapLauncher& launcher) {
    auto [ours, theirs] = storage::socket_pair(SOCK_STREAM);
    auto process = std::make_unique<Process>(std::move(ours));
    theirs.withhold_from_children();
    process->child_ = launcher.launch(theirs);
    return process;
  }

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
      // A process whose end nothing reports was killed by the loss of its parent.
      const int status = child_ ? child_->wait_status().value_or(W_EXITCODE(0, SIGKILL)) : 0;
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

  storage::FileDescriptor socket_;
  std::unique_ptr<MapChild> child_;
  int64_t asked_ = 0;
  bool owes_answer_ = true;
  bool broken_ = false;
};

MapProcessPool::MapProcessPool(std::string spec, int64_t most,
                               const std::shared_ptr<storage::FileDescriptor>& socket)
    : launcher_(std::move(spec)), most_(socket ? 1 : most), given_socket_(socket != nullptr) {
  if (socket) idle_.push_back(std::make_unique<Process>(std::move(*socket)));
}

MapProcessPool::~MapProcessPool() = default;

std::unique_ptr<MapProcessPool::Process> MapProcessPool::borrow() {
  std::unique_lock lock(mutex_);
  if (guard_.forked()) {
    idle_.clear();
    lent_ = 0;
    starting_ = false;
    guard_ = {};
  }
  wait_cancellably(returned_, lock,
                   [this] { return !idle_.empty() || (lent_ < most_ && !starting_); });
  std::unique_ptr<Process> process;
  if (idle_.empty()) {
    process = start(lock);
  } else {
    process = std::move(idle_.back());
    idle_.pop_back();
  }
  ++lent_;
  return process;
}

std::unique_ptr<MapProcessPool::Process> MapProcessPool::start(std::unique_lock<std::mutex>& lock) {
  const auto finish = [&](MapLauncher* /*launcher*/) {
    lock.lock();
    starting_ = false;
    returned_.notify_all();
  };
  starting_ = true;
  lock.unlock();
  return Process::start(*std::unique_ptr<MapLauncher, decltype(finish)>(&launcher_, finish));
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
  const std::unique_ptr<Process, decltype(back)> process(borrow().release(), back);
  return process->call(launcher_.spec(), request, pool);
}

}  // namespace headrace::dataset
