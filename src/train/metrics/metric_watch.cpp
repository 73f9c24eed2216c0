#include "train/metrics/metric_watch.h"

#include <fmt/ranges.h>

#include <utility>

#include "headrace/printable.h"
#include "train/metrics/score.h"

namespace headrace::train {
namespace {

// A name that the code does not spell may come from a library. It is waited for this long.
constexpr size_t kPatientEpochs = 10;
constexpr int64_t kPatientReports = 10'000;

constexpr size_t kMaxNames = 100;

}  // namespace

MetricWatch::MetricWatch(const FitOptions& options, int64_t runs)
    : metric_(options.metric),
      spelled_(options.program.spells_metric),
      patient_(spelled_ && runs > 1),
      runs_left_(runs) {
  const auto& possible = options.program.metric_names;
  if (!metric_ || !possible || *metric_ == "epoch" || *metric_ == "step") return;
  std::set<std::string> names(possible->begin(), possible->end());
  impossible_ = !names.contains(*metric_);
  if (impossible_) names_ = std::move(names);
}

void MetricWatch::add(const Metrics& report) {
  const std::scoped_lock lock(mutex_);
  if (!metric_) return;
  ++reports_;
  if (const auto epoch = finite_in(report, "epoch")) epochs_.insert(*epoch);
  for (const auto& [name, value] : report) {
    if (name == metric_ && number_of(value)) metric_.reset();
    if (names_.size() < kMaxNames) names_.insert(name);
  }
}

void MetricWatch::note_finished_run() {
  const std::scoped_lock lock(mutex_);
  --runs_left_;
}

std::optional<std::string> MetricWatch::take_warning() {
  const std::scoped_lock lock(mutex_);
  // A trial may return before it reports anything, as for a config that it finds invalid.
  const bool certain = impossible_ || (runs_left_ <= 0 && (!patient_ || reports_ > 0));
  const bool overdue =
      epochs_.empty() ? reports_ > kPatientReports : epochs_.size() > kPatientEpochs;
  if (!metric_ || !(certain || (overdue && !spelled_))) return std::nullopt;
  const std::string metric = *std::exchange(metric_, std::nullopt);
  return printable(fmt::format(
      "metric='{}' {}{}, so no checkpoint or trial can be the best. The function reports {}. Pass "
      "the name of a reported number as metric, or give this one to report",
      metric, certain ? "is never reported" : "has never been reported so far",
      names_.contains(metric) ? " as a number" : "",
      names_.empty() ? "nothing" : fmt::to_string(fmt::join(names_, ", "))));
}

}  // namespace headrace::train
