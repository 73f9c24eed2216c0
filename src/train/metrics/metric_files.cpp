#include "train/metrics/metric_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "train/metrics/metrics_json.h"
#include "train/metrics/score.h"
#include "train/metrics/tensorboard.h"

namespace headrace::train {
namespace {

constexpr std::string_view kEventFilePrefix = "events.out.tfevents.headrace.";
constexpr int64_t kMaxEventFiles = 100;

/// NaN and infinity become null, which every reader of JSON takes for a missing number.
Json without_named_floats(Json json) {
  if (is_named_float(json)) return nullptr;
  if (!json.is_structured()) return json;
  for (Json& item : json) item = without_named_floats(std::move(item));
  return json;
}

}  // namespace

void MetricFiles::add(int64_t index, const Metrics& metrics, double unix_seconds) {
  const auto step = metrics.find("step");
  const auto* const steps = step == metrics.end() ? nullptr : std::get_if<int64_t>(&step->second);
  reports_[index] = {
      dump(without_named_floats(metrics_to_json(metrics))) + '\n',
      tensorboard::scalars(metrics, steps != nullptr ? *steps : index, unix_seconds)};
  changed_ = true;
  if (index < next_index_) event_files_ = 0;
}

void MetricFiles::rewind(int64_t index) {
  reports_.erase(reports_.lower_bound(index), reports_.end());
  changed_ = true;
  event_files_ = 0;
}

std::function<void()> MetricFiles::take_work(const RunFolder& folder, bool last) {
  const double age = age_.seconds();
  if (!changed_ || (!last && age < due_seconds_)) return nullptr;
  changed_ = false;
  due_seconds_ = age + std::clamp(age / 20, 2.0, 60.0);
  const bool afresh = event_files_++ % kMaxEventFiles == 0;
  const double now = unix_seconds();
  std::string lines;
  std::string events = tensorboard::file_header(now);
  for (const auto& [index, report] : reports_) {
    lines += report.line;
    if (afresh || index >= next_index_) events += report.event;
  }
  next_index_ = reports_.empty() ? 0 : reports_.rbegin()->first + 1;
  return [folder, afresh, lines = std::move(lines), events = std::move(events),
          name = fmt::format("{}{:.6f}", kEventFilePrefix, now)] {
    folder.write("metrics.jsonl", lines);
    folder.write("tensorboard/" + name, events);
    if (!afresh) return;
    for (const std::string& file : folder.list("tensorboard")) {
      if (file.starts_with(kEventFilePrefix) && file != name) folder.remove("tensorboard/" + file);
    }
  };
}

}  // namespace headrace::train
