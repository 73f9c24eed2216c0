#include "storage/remote/throttle.h"

#include <algorithm>

#include "core/thread/cancellation.h"

namespace headrace::storage {

void Throttle::wait_for_turn(std::unique_lock<std::mutex>& lock) {
  const auto own = waiters_.emplace(waiters_.end());
  const auto is_turn = [&] {
    return own == waiters_.begin() && has_room() && Clock::now() >= paused_until_;
  };
  try {
    wait_cancellably(*own, lock, is_turn, kNetworkCancellationPeriod);
  } catch (...) {
    lock.lock();
    waiters_.erase(own);
    wake_next();
    throw;
  }
  waiters_.erase(own);
}

void Throttle::wake_next() {
  if (!waiters_.empty() && has_room()) waiters_.front().notify_one();
}

Throttle::Slot::Slot(Throttle& throttle) : throttle_(throttle) {
  std::unique_lock lock(throttle.mutex_);
  const bool waits = !throttle.waiters_.empty() || !throttle.has_room();
  if (waits || Clock::now() < throttle.paused_until_) throttle.wait_for_turn(lock);
  round_ = throttle.limit_.start(++throttle.in_flight_, waits);
  throttle.wake_next();
  watch_ = {};
}

Throttle::Slot::~Slot() {
  const std::scoped_lock lock(throttle_.mutex_);
  --throttle_.in_flight_;
  throttle_.wake_next();
}

void Throttle::Slot::succeed(double waited_seconds, double timeout_seconds) {
  const std::scoped_lock lock(throttle_.mutex_);
  // Answers that nearly time out give an early warning. A store may also be that slow at any load,
  // so they do not bring the limit down all the way.
  ConcurrencyLimit& limit = throttle_.limit_;
  if (2 * waited_seconds > timeout_seconds && limit.value() > ConcurrencyLimit::kInitial) {
    limit.overload(round_, /*timed_out=*/false);
  } else {
    limit.succeed(round_, watch_.seconds());
  }
  throttle_.hedges_.observe(waited_seconds);
}

void Throttle::Slot::refuse(double pause_seconds) {
  const auto pause =
      std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(pause_seconds));
  const std::scoped_lock lock(throttle_.mutex_);
  throttle_.limit_.overload(round_, /*timed_out=*/false);
  throttle_.paused_until_ = std::max(throttle_.paused_until_, Clock::now() + pause);
}

void Throttle::Slot::time_out() {
  const std::scoped_lock lock(throttle_.mutex_);
  throttle_.limit_.overload(round_, /*timed_out=*/true);
}

double Throttle::Slot::hedge_delay_seconds() const {
  const std::scoped_lock lock(throttle_.mutex_);
  return throttle_.hedges_.delay_seconds();
}

bool Throttle::Slot::take_hedge() {
  const std::scoped_lock lock(throttle_.mutex_);
  return Clock::now() >= throttle_.paused_until_ && throttle_.hedges_.take();
}

}  // namespace headrace::storage
