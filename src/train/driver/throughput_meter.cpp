#include "train/driver/throughput_meter.h"

#include <algorithm>
#include <utility>

namespace headrace::train {

void ThroughputMeter::hear(int64_t worker, const message::TimingReport& account, int64_t world_size,
                           JobStatus& status) {
  TimeUse& before = accounts_[worker];
  // An entry that has ended before it took its loaders gives an account of none.
  if (account.time.wait < before.wait) return;
  TimeUse added = account.time - std::exchange(before, account.time);
  const auto workers = static_cast<double>(std::max<int64_t>(world_size, 1));
  added.wait /= workers;
  added.trainer /= workers;
  status.time += added;
  // The slowest rank holds all up, and so the others may have no advice.
  if (worker == adviser_ || !account.advice.empty() || !accounts_.contains(adviser_)) {
    adviser_ = worker;
    status.advice = account.advice;
  }
  done_ = std::max(done_, account.done);
}

void ThroughputMeter::restart(double now, const JobStatus& status) {
  if (sampled_ && status.rows >= sampled_->rows) return;
  sampled_ = {now, status.rows, status.time.wait};
}

std::optional<Metrics> ThroughputMeter::sample(double now, const JobStatus& status, bool last) {
  if (!sampled_) return std::nullopt;
  if (done_ && !first_done_) first_done_.emplace(now, *done_);
  const double seconds = now - sampled_->seconds;
  const bool due = last ? !rows_per_second_ && seconds > 0 && status.rows > sampled_->rows
                        : seconds >= std::clamp(now / 100, 0.5, 60.0);
  if (!due) return std::nullopt;
  const Mark before = *std::exchange(sampled_, Mark{now, status.rows, status.time.wait});
  rows_per_second_ = static_cast<double>(status.rows - before.rows) / seconds;
  Metrics facts = {{"steps", status.steps},
                   {"rows", status.rows},
                   {"rows_per_second", *rows_per_second_},
                   {"wait_share", std::min((status.time.wait - before.wait) / seconds, 1.0)}};
  facts.merge(time_facts(status));
  return facts;
}

std::optional<double> ThroughputMeter::seconds_left(double now) const {
  if (!first_done_ || *done_ <= first_done_->second) return std::nullopt;
  return (1 - *done_) * (now - first_done_->first) / (*done_ - first_done_->second);
}

Metrics time_facts(const JobStatus& status) {
  Metrics facts;
  for (const auto& [name, part] : kTimeParts)
    facts[std::string(name) + "_seconds"] = status.time.*part;
  if (!status.advice.empty()) facts["advice"] = status.advice;
  return facts;
}

}  // namespace headrace::train
