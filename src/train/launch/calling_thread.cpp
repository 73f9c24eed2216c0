#include "headrace/adapter/calling_thread.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <limits>
#include <utility>

#include "core/fail.h"
#include "train/launch/launcher.h"
#include "train/worker/serve_driver.h"
#include "train/worker/socket_link.h"

namespace headrace {
namespace {

/// Hands out the sockets of a worker that already exists.
class OneWorkerLauncher : public Launcher {
 public:
  explicit OneWorkerLauncher(train::WorkerSockets sockets) : sockets_(std::move(sockets)) {}

  train::WorkerSockets launch(int64_t /*place*/) override {
    if (!sockets_) fail<StateError>("the calling thread cannot be replaced");
    return *std::exchange(sockets_, std::nullopt);
  }

 private:
  std::optional<train::WorkerSockets> sockets_;
};

/// The function writes to this process's own streams, so the driver has nothing to pass on.
storage::FileDescriptor no_output() {
  return storage::FileDescriptor::open("/dev/null", O_RDONLY);
}

}  // namespace

struct CallingThread::Sockets {
  storage::FileDescriptor control;
  storage::FileDescriptor exit_status;
};

CallingThread::CallingThread() {
  auto [control, own_control] = train::socket_pair(SOCK_STREAM);
  auto [exit_status, own_exit_status] = train::socket_pair(SOCK_SEQPACKET);
  for (auto* const socket : {&control, &exit_status, &own_exit_status})
    socket->withhold_from_children();
  train::send_status(own_exit_status, getpid());
  sockets_ = std::make_unique<Sockets>(std::move(own_control), std::move(own_exit_status));
  launcher_ = std::make_shared<OneWorkerLauncher>(
      train::WorkerSockets{std::move(control), no_output(), no_output(), std::move(exit_status)});
}

CallingThread::~CallingThread() = default;

FitOptions CallingThread::adapt(FitOptions options) {
  constexpr double kNever = std::numeric_limits<double>::infinity();
  options.min_workers = options.max_workers = 1;
  options.capacity.reset();
  options.max_failures = 0;
  options.heartbeat_timeout_seconds = options.grace_seconds = kNever;
  options.progress_timeout_seconds = kNever;
  // A progress bar would be drawn over a debugger's prompt.
  options.terminal = false;
  return options;
}

std::shared_ptr<Launcher> CallingThread::take_launcher() {
  if (!launcher_) fail<StateError>("a CallingThread serves one job only");
  return std::move(launcher_);
}

void CallingThread::serve(const WorkerProgram& program) {
  if (launcher_ || !sockets_) fail<StateError>("serve needs a job, and serves it once");
  const std::unique_ptr<Sockets> sockets = std::move(sockets_);
  train::serve_driver(std::make_unique<train::SocketLink>(std::move(sockets->control),
                                                          sockets->exit_status.number()),
                      program);
  train::send_status(sockets->exit_status, 0);
}

}  // namespace headrace
