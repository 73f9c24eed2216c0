#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/progress.h"
#include "headrace/job.h"
#include "train/driver/throughput_meter.h"

namespace headrace::train {

/// What a run has to tell its user: notices, its progress, and at the end where the time went.
class NoticeQueue {
 public:
  /// A trial leaves progress and the summary to its search.
  NoticeQueue(const FitOptions& options, std::optional<int64_t> trial);

  void post(Notice notice);

  /// Adds a line of the run's own.
  void tell(std::string_view news);
  void tell_report(const Metrics& metrics);

  [[nodiscard]] bool wants_progress(double now) const { return shows_ && now >= next_seconds_; }
  void show_progress(double now, const JobStatus& status, const ThroughputMeter& pace);
  void conclude(double now, const JobStatus& status);

  [[nodiscard]] bool empty() const { return notices_.empty(); }

  /// Whether workers' output should wait until some notices are taken.
  [[nodiscard]] bool full() const;
  std::vector<Notice> take();

 private:
  void add(Notice notice);
  void erase_bar();

  std::optional<int64_t> trial_;
  bool tells_reports_;
  bool terminal_;
  bool shows_;
  bool bar_drawn_ = false;
  double next_seconds_ = kQuietSeconds;
  std::vector<Notice> notices_;
  size_t bytes_ = 0;
};

}  // namespace headrace::train
