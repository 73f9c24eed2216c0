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

void DriverClient::send(const message::FromWorker& news) {
  const std::string bytes = wire::encode(news);
  const std::scoped_lock lock(sending_);
  channel_.send(bytes);
  if (channel_.has_unsent()) doorbell_.ring();
}

void DriverClient::note_progress(int64_t epoch, const RunState& state, bool stepped) {
  std::unique_lock lock(sending_);
  const bool first_step = stepped && !beat_.stepped;
  beat_ = {.generation = beat_.generation,
           .stepped = beat_.stepped || stepped,
           .epoch = epoch,
           .steps = state.position.steps,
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
    doorbell_.wait({{channel_.descriptor(), events}},
                   std::max(heartbeat_seconds_ - since_beat.seconds(), 0.0));
    for (const std::string& bytes : channel_.receive())
      take(wire::decode<message::ToWorker>(bytes));
    if (channel_.closed()) kill(0, SIGKILL);
    if (since_beat.seconds() < heartbeat_seconds_) continue;
    since_beat.lap();
    beat();
  }
}

void DriverClient::take(message::ToWorker order) {
  const std::scoped_lock lock(mutex_);
  changed_.notify_all();
  if (const auto* prepare = std::get_if<message::Prepare>(&order)) {
    heartbeat_seconds_ = prepare->heartbeat_seconds;
  } else if (const auto* enter = std::get_if<message::Enter>(&order)) {
    pause_ = false;
    whole_generation_ = enter->generation;
    answers_.clear();
    const std::scoped_lock sending(sending_);
    beat_ = {.generation = enter->generation};
  } else if (auto* answer = std::get_if<message::StoreReply>(&order)) {
    answers_[answer->question] = std::move(answer->value);
    return;
  } else if (std::holds_alternative<message::Pause>(order)) {
    pause_ = true;
    return;
  } else if (std::holds_alternative<message::Abort>(order)) {
    whole_generation_ = 0;
    return;
  } else if (std::holds_alternative<message::Shutdown>(order)) {
    whole_generation_ = 0;
    const std::scoped_lock sending(sending_);
    beat_ = {};
  }
  orders_.push_back(std::move(order));
}

message::ToWorker DriverClient::next_order() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !orders_.empty(); });
  message::ToWorker order = std::move(orders_.front());
  orders_.pop_front();
  return order;
}

bool DriverClient::has_orders() {
  const std::scoped_lock lock(mutex_);
  return !orders_.empty();
}

void DriverClient::check(int64_t generation) const {
  if (broken(generation)) throw Regroup();
}

void DriverClient::wait_until_broken() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return whole_generation_ == 0 || !orders_.empty(); });
}

std::optional<std::string> DriverClient::ask(int64_t generation, message::StoreRequest question) {
  const Waiting waiting(*this);
  std::unique_lock lock(mutex_);
  check(generation);
  question.number = ++questions_;
  question.generation = generation;
  send(question);
  changed_.wait(
      lock, [&] { return answers_.contains(question.number) || whole_generation_ != generation; });
  check(generation);
  return std::move(answers_.extract(question.number).mapped());
}

}  // namespace headrace::train
