#include "train/worker/socket_link.h"

#include <csignal>
#include <ctime>

#include "core/ipc/wire.h"
#include "core/stopwatch.h"
#include "train/worker/driver_client.h"

namespace headrace::train {
namespace {

/// Tells a process that computes from one that only waits, by the CPU time of all its threads.
class CpuMeter {
 public:
  /// Whether the process used next to no CPU time in the last whole window.
  bool asleep() {
    if (window_.seconds() < kWindowSeconds) return asleep_;
    const double before = std::exchange(used_seconds_, used_seconds());
    asleep_ = used_seconds_ - before < kPollingShare * window_.lap();
    return asleep_;
  }

 private:
  static constexpr double kWindowSeconds = 0.5;

  /// Threads that poll, such as Gloo's and this link's, take about 1% of a CPU together.
  static constexpr double kPollingShare = 0.04;

  static double used_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

  Stopwatch window_;
  double used_seconds_ = used_seconds();
  bool asleep_ = false;
};

}  // namespace

SocketLink::SocketLink(storage::FileDescriptor socket, std::optional<int> exit_status)
    : channel_([&] {
        socket.withhold_from_children();
        return std::move(socket);
      }()),
      exit_status_(exit_status) {}

void SocketLink::open(DriverClient& client) {
  thread_.emplace().start("hr-link", [this, &client] { listen(client); });
}

void SocketLink::close() {
  if (!thread_) return;
  thread_->request_stop();
  wakeup_.notify();
  thread_.reset();
}

void SocketLink::send(const message::FromWorker& message) {
  const std::string bytes = wire::encode(message);
  const std::scoped_lock lock(sending_);
  channel_.send(bytes);
  if (channel_.has_unsent()) wakeup_.notify();
}

void SocketLink::listen(DriverClient& client) {
  CpuMeter meter;
  double heartbeat_seconds = 0.1;
  client.beat();
  for (Stopwatch since_beat;; check_cancelled()) {
    std::unique_lock lock(sending_);
    channel_.flush();
    const auto events = static_cast<short>(channel_.has_unsent() ? POLLIN | POLLOUT : POLLIN);
    lock.unlock();
    pollfd killed{exit_status_.value_or(-1), POLLIN};
    wakeup_.wait({{channel_.descriptor(), events}, killed},
                 std::max(heartbeat_seconds - since_beat.seconds(), 0.0));
    for (const std::string& bytes : channel_.receive()) {
      auto message = wire::decode<message::ToWorker>(bytes);
      if (const auto* const prepare = std::get_if<message::Prepare>(&message))
        heartbeat_seconds = prepare->heartbeat_seconds;
      client.receive(std::move(message));
    }
    if (exit_status_ && (channel_.closed() || poll(&killed, 1, 0) > 0)) {
      client.receive(message::Shutdown{});
      return;
    }
    if (channel_.closed()) kill(0, SIGKILL);
    if (since_beat.seconds() < heartbeat_seconds) continue;
    since_beat.lap();
    client.note_asleep(meter.asleep());
    client.beat();
  }
}

}  // namespace headrace::train
