#include "train/worker/driver_client.h"

#include "core/progress_count.h"
#include "headrace/context.h"

namespace headrace::train {

DriverClient::DriverClient(std::unique_ptr<DriverLink> link) : link_(std::move(link)) {
  link_->open(*this);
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
  // Before its first group, a worker may spend hours on a pass over its data, such as tokenizing.
  beat_.activity = beat_.generation == 0 ? progress_count.load() : activity_.load();
  beat_.waiting = waiting_ > 0;
  beat_.blocked = asleep_ && using_storage_ == 0;
  send(beat_);
}

void DriverClient::set_interrupt(const std::function<void()>* interrupt) {
  const std::scoped_lock lock(mutex_);
  interrupt_ = interrupt;
}

void DriverClient::receive(message::ToWorker message) {
  const std::scoped_lock lock(mutex_);
  changed_.notify_all();
  if (const auto* enter = std::get_if<message::Enter>(&message)) {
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
  } else if (std::holds_alternative<message::Interrupt>(message)) {
    if (interrupt_ != nullptr && *interrupt_) (*interrupt_)();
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
  link_->wait(changed_, lock, [this] { return !inbox_.empty(); });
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
  link_->wait(changed_, lock, [this] { return live_generation_ == 0 || !inbox_.empty(); });
}

std::optional<std::string> DriverClient::ask(int64_t generation, message::StoreRequest request) {
  const Waiting waiting(*this);
  std::unique_lock lock(mutex_);
  check(generation);
  request.number = ++last_request_;
  request.generation = generation;
  send(request);
  link_->wait(changed_, lock,
              [&] { return replies_.contains(request.number) || live_generation_ != generation; });
  check(generation);
  return std::move(replies_.extract(request.number).mapped());
}

}  // namespace headrace::train
