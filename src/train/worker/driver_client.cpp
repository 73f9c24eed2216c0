#include "train/worker/driver_client.h"

#include <unistd.h>

#include <csignal>

#include "core/ipc/wire.h"
#include "core/stopwatch.h"
#include "headrace/context.h"

namespace headrace::train {
namespace {

storage::FileDescriptor own_socket(int number) {
  storage::FileDescriptor socket(number, "the driver's socket");
  socket.withhold_from_children();
  return socket;
}

}  // namespace

DriverClient::DriverClient(int descriptor) : channel_(own_socket(descriptor)) {
  thread_.start("hr-link", [this] { listen(); });
}

void DriverClient::send(const message::FromWorker& message) {
  const std::string bytes = wire::encode(message);
  const std::scoped_lock lock(sending_);
  channel_.send(bytes);
  if (channel_.has_unsent()) wakeup_.notify();
}

void DriverClient::note_progress(int64_t epoch, const RunState& state, bool stepped) {
  std::unique_lock lock(sending_);
  const bool first_step = stepped && !beat_.stepped;
  beat_ = {.generation = beat_.generation,
           .stepped = beat_.stepped || stepped,
           .epoch = epoch,
           .steps = state.version.steps,
           .rows = state.rows,
           .reports = state.reports};
  lock.unlock();
  if (first_step) beat();
}

void DriverClient::beat() {
  const std::scoped_lock lock(sending_);
  beat_.activity = activity_;
  beat_.waiting = waiting_ > 0;
  channel_.send(wire::encode(message::FromWorker(beat_)));
}

void DriverClient::listen() {
  beat();
  for (Stopwatch since_beat;; check_cancelled()) {
    std::unique_lock lock(sending_);
    channel_.flush();
    const auto events = static_cast<short>(channel_.has_unsent() ? POLLIN | POLLOUT : POLLIN);
    lock.unlock();
    wakeup_.wait({{channel_.descriptor(), events}},
                 std::max(heartbeat_seconds_ - since_beat.seconds(), 0.0));
    for (const std::string& bytes : channel_.receive())
      handle(wire::decode<message::ToWorker>(bytes));
    if (channel_.closed()) kill(0, SIGKILL);
    if (since_beat.seconds() < heartbeat_seconds_) continue;
    since_beat.lap();
    beat();
  }
}

void DriverClient::handle(message::ToWorker message) {
  const std::scoped_lock lock(mutex_);
  changed_.notify_all();
  if (const auto* prepare = std::get_if<message::Prepare>(&message)) {
    heartbeat_seconds_ = prepare->heartbeat_seconds;
  } else if (const auto* enter = std::get_if<message::Enter>(&message)) {
    pause_ = false;
    live_generation_ = enter->generation;
    replies_.clear();
    const std::scoped_lock sending(sending_);
    beat_ = {.generation = enter->generation};
  } else if (auto* reply = std::get_if<message::StoreReply>(&message)) {
    replies_[reply->request] = std::move(reply->value);
    return;
  } else if (std::holds_alternative<message::Pause>(message)) {
    pause_ = true;
    return;
  } else if (std::holds_alternative<message::Abort>(message)) {
    live_generation_ = 0;
    return;
  } else if (std::holds_alternative<message::Shutdown>(message)) {
    live_generation_ = 0;
    const std::scoped_lock sending(sending_);
    beat_ = {};
  }
  inbox_.push_back(std::move(message));
}

message::ToWorker DriverClient::next_message() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !inbox_.empty(); });
  message::ToWorker message = std::move(inbox_.front());
  inbox_.pop_front();
  return message;
}

bool DriverClient::has_messages() {
  const std::scoped_lock lock(mutex_);
  return !inbox_.empty();
}

void DriverClient::check(int64_t generation) const {
  if (broken(generation)) throw Regroup();
}

void DriverClient::wait_until_broken() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return live_generation_ == 0 || !inbox_.empty(); });
}

std::optional<std::string> DriverClient::ask(int64_t generation, message::StoreRequest request) {
  const Waiting waiting(*this);
  std::unique_lock lock(mutex_);
  check(generation);
  request.number = ++last_request_;
  request.generation = generation;
  send(request);
  changed_.wait(
      lock, [&] { return replies_.contains(request.number) || live_generation_ != generation; });
  check(generation);
  return std::move(replies_.extract(request.number).mapped());
}

}  // namespace headrace::train
