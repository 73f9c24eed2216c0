#include "tune/scheduler_runner.h"

#include <limits>

#include "core/random.h"
#include "train/metrics/score.h"

namespace headrace::tune {

SchedulerRunner::SchedulerRunner(const SearchOptions& options, int64_t rounds)
    : options_(options), rounds_(rounds) {}

Curve& SchedulerRunner::curve_of(int64_t trial) {
  if (trial >= std::ssize(curves_)) curves_.resize(trial + 1);
  return curves_[trial];
}

void SchedulerRunner::extend(Curve& curve, const Metrics& report) const {
  const std::string& metric = *options_.fit.metric;
  if (!report.contains(metric)) return;
  curve.push_back(train::cost_in(report, metric, options_.fit.mode)
                      .value_or(std::numeric_limits<double>::infinity()));
}

bool SchedulerRunner::at_end_of_round(int64_t trial) const {
  const auto reports = options_.scheduler ? options_.scheduler->round_reports() : std::nullopt;
  return reports && trial < std::ssize(curves_) && std::ssize(curves_[trial]) / *reports > rounds_;
}

bool SchedulerRunner::should_continue(int64_t trial, const train::History& history) {
  if (history.empty() || !history.rbegin()->second.contains(*options_.fit.metric)) return true;
  // The curve is rebuilt from the start, since a recovery may have dropped reports.
  Curve curve;
  for (const auto& [index, report] : history) extend(curve, report);
  const std::scoped_lock lock(mutex_);
  curve_of(trial) = std::move(curve);
  if (options_.scheduler->stops(curves_, trial)) stopped_.insert(trial);
  return !stopped_.contains(trial) && !at_end_of_round(trial);
}

void SchedulerRunner::set_history(int64_t trial, std::span<const Metrics> history) {
  Curve curve;
  for (const Metrics& report : history) extend(curve, report);
  const std::scoped_lock lock(mutex_);
  curve_of(trial) = std::move(curve);
}

bool SchedulerRunner::has_stopped(int64_t trial) const {
  const std::scoped_lock lock(mutex_);
  return stopped_.contains(trial);
}

bool SchedulerRunner::waits_for_round(int64_t trial) const {
  const std::scoped_lock lock(mutex_);
  return at_end_of_round(trial);
}

SchedulerRunner::Round SchedulerRunner::end_round(const std::vector<Trial>& trials) {
  const std::scoped_lock lock(mutex_);
  Round round{.number = ++rounds_};
  round.reports = round.number * options_.scheduler->round_reports().value_or(1);
  std::vector<Scheduler::Member> population;
  for (const Trial& trial : trials) {
    if (trial.state != Trial::State::kWaiting) continue;
    population.push_back({trial.index, curves_.at(trial.index).back(), trial.point});
  }
  round.offspring =
      options_.scheduler->breed(options_.space, population, make_key(options_.seed, round.number));
  return round;
}

}  // namespace headrace::tune
