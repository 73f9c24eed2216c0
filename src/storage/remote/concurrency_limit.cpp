#include "storage/remote/concurrency_limit.h"

#include <algorithm>
#include <utility>

namespace headrace::storage {

ConcurrencyLimit::ConcurrencyLimit(int max) : max_(max), limit_(std::min(kInitial, max)) {}

int ConcurrencyLimit::round_size() const {
  // Short rounds let a low limit recover soon, and long ones keep the noise down.
  return std::max(limit_, std::clamp(4 * limit_, 8, kInitial));
}

int64_t ConcurrencyLimit::start(int in_flight, bool waited) {
  round_.max_in_flight = std::max(round_.max_in_flight, in_flight);
  ++round_.starts;
  if (waited) ++round_.waits;
  return round_.number;
}

void ConcurrencyLimit::succeed(int64_t round, double seconds) {
  if (round != round_.number) return;
  round_.seconds += seconds;
  if (++round_.successes < round_size()) return;
  // By Little's law, the rate is the number in flight over the time that each takes.
  const double served =
      static_cast<double>(round_.successes) / (round_.successes + round_.overloads);
  if (2 * round_.waits >= round_.starts) judge(served * limit_ * round_.successes / round_.seconds);
  next_round();
}

void ConcurrencyLimit::overload(int64_t round, bool timed_out) {
  // Every large store refuses a request now and then, whatever its load. In the short rounds of a
  // low limit, chance would often make that seem many.
  const int enough =
      timed_out || limit_ > kInitial ? std::max(2, round_size() / 8) : round_size() / 2;
  if (round != round_.number || ++round_.overloads < enough) return;
  const int lower = std::min(limit_, round_.max_in_flight) / (timed_out ? 4 : 2);
  // The limit before a refused trial has just worked.
  fall_to(trial_ && !timed_out && round_.max_in_flight > trial_->limit ? trial_->limit : lower);
  next_round();
}

void ConcurrencyLimit::judge(double rate) {
  if (const std::optional<Trial> before = std::exchange(trial_, std::nullopt)) {
    // The rate must grow by a third as much as the limit did, which noise seldom achieves.
    const double growth = (static_cast<double>(limit_) / before->limit) - 1;
    if (rate < before->rate * (1 + (growth / 3))) return fall_to(before->limit);
    ++wins_;
    rest_rounds_ = 2;
  }
  if (rounds_until_trial_ > 0) {
    --rounds_until_trial_;
  } else if (limit_ < max_) {
    trial_ = Trial{limit_, rate};
    limit_ = std::min(max_, wins_ >= 2 ? 2 * limit_ : limit_ + std::max(1, limit_ / 2));
  }
}

void ConcurrencyLimit::fall_to(int limit) {
  constexpr int kMaxRestRounds = 16;
  limit_ = std::max(1, limit);
  trial_.reset();
  wins_ = 0;
  rest_rounds_ = std::min(2 * rest_rounds_, kMaxRestRounds);
  rounds_until_trial_ = rest_rounds_;
}

void ConcurrencyLimit::next_round() {
  round_ = {.number = round_.number + 1};
}

}  // namespace headrace::storage
