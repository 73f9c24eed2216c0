#include "train/driver/throughput_meter.h"

#include <algorithm>
#include <utility>

namespace headrace::train {

void ThroughputMeter::handle(int64_t worker, const message::TimingReport& timing,
                             int64_t world_size, JobStatus& status) {
  TimeUse& before = timings_[worker];
  // An attempt that ended before it used its loaders reports no time at all.
  if (timing.time.wait < before.wait) return;
  TimeUse added = timing.time - std::exchange(before, timing.time);
  const auto workers = static_cast<double>(std::max<int64_t>(world_size, 1));
  added.wait /= workers;
  added.trainer /= workers;
  status.time += added;
  // All ranks wait for the slowest one, which may be the only one that has advice.
  if (worker == adviser_ || !timing.advice.empty() || !timings_.contains(adviser_)) {
    adviser_ = worker;
    status.advice = timing.advice;
  }
  done_ = std::max(done_, timing.done);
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
  const Totals before = *std::exchange(sampled_, Totals{now, status.rows, status.time.wait});
  rows_per_second_ = static_cast<double>(status.rows - before.rows) / seconds;
  Metrics fields = {{"steps", status.steps},
                    {"rows", status.rows},
                    {"rows_per_second", *rows_per_second_},
                    {"wait_share", std::min((status.time.wait - before.wait) / seconds, 1.0)}};
  fields.merge(time_fields(status));
  return fields;
}

std::optional<double> ThroughputMeter::seconds_left(double now) const {
  if (!first_done_ || *done_ <= first_done_->second) return std::nullopt;
  return (1 - *done_) * (now - first_done_->first) / (*done_ - first_done_->second);
}

Metrics time_fields(const JobStatus& status) {
  Metrics fields;
  for (const auto& [name, part] : kTimeParts)
    fields[std::string(name) + "_seconds"] = status.time.*part;
  if (!status.advice.empty()) fields["advice"] = status.advice;
  return fields;
}

}  // namespace headrace::train
