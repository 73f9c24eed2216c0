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
  rows_ = status.rows;
  if (sampled_ && status.rows >= sampled_->rows) return;
  sampled_ = {now, status.rows, status.time};
}

std::optional<Metrics> ThroughputMeter::sample(double now, const message::TimingReport& timing,
                                               const JobStatus& status) {
  if (!sampled_) return std::nullopt;
  if (done_ && !first_done_) first_done_.emplace(now, *done_);
  const bool step_ended = timing.rows > rows_;
  rows_ = std::max(rows_, timing.rows);
  // Times are recorded before the first step too, and for a function that commits none.
  const bool without_steps = !latest_ && rows_ == sampled_->rows;
  const bool due = now - sampled_->seconds >= std::clamp(now / 100, 0.5, 60.0);
  if (!due || (!step_ended && !without_steps)) return std::nullopt;
  return close_interval(timing.steps, {now, rows_, status.time}, status);
}

std::optional<Metrics> ThroughputMeter::sample_short_run(double now, const JobStatus& status) {
  if (!sampled_ || latest_ || now <= sampled_->seconds || status.rows <= sampled_->rows)
    return std::nullopt;
  return close_interval(status.steps, {now, status.rows, status.time}, status);
}

Metrics ThroughputMeter::close_interval(int64_t steps, const Totals& totals,
                                        const JobStatus& status) {
  const Totals before = *std::exchange(sampled_, totals);
  Metrics fields = {{"steps", steps},
                    {"rows", totals.rows},
                    {"wait_share", (totals.time - before.time).wait_share()}};
  if (totals.rows > before.rows) {
    latest_ = {totals.seconds - before.seconds, static_cast<double>(totals.rows - before.rows)};
    fields["rows_per_second"] = latest_->rows / latest_->seconds;
  }
  fields.merge(time_fields(status));
  return fields;
}

std::optional<double> ThroughputMeter::rows_per_second(double now) const {
  if (!latest_) return std::nullopt;
  const double since = now - sampled_->seconds;
  return latest_->rows / (since > 2 * latest_->seconds ? since : latest_->seconds);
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
