#include "train/driver/notice_queue.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cmath>
#include <utility>

#include "core/arithmetic.h"

namespace headrace::train {

NoticeQueue::NoticeQueue(const FitOptions& options, std::optional<int64_t> trial)
    : trial_(trial),
      posts_start_(options.tell_start),
      terminal_(options.terminal.value_or(isatty(STDERR_FILENO) != 0)),
      may_pause_(std::isinf(options.heartbeat_timeout_seconds)),
      shows_(!trial && progress_wanted()) {}

void NoticeQueue::add(Notice notice) {
  bytes_ += (sizeof notice * (1 + notice.metrics.size())) + notice.text.size();
  notices_.push_back(std::move(notice));
}

void NoticeQueue::erase_bar() {
  if (std::exchange(bar_drawn_, false)) add({Notice::Kind::kErrorOutput, "\r\033[K"});
}

void NoticeQueue::post(Notice notice) {
  erase_bar();
  add(std::move(notice));
}

void NoticeQueue::post_line(std::string_view text) {
  const std::string whose = trial_ ? fmt::format("trial {}: ", *trial_) : "";
  post({Notice::Kind::kErrorOutput, fmt::format("headrace: {}{}\n", whose, text)});
}

void NoticeQueue::post_start(const std::string& run_id) {
  if (posts_start_) post({.kind = Notice::Kind::kStart, .text = run_id, .trial = trial_});
}

void NoticeQueue::post_report(Metrics metrics) {
  post({.kind = Notice::Kind::kReport, .metrics = std::move(metrics), .trial = trial_});
}

void NoticeQueue::show_progress(double now, JobState state, const JobStatus& status,
                                const ThroughputMeter& throughput) {
  if (full() || (!terminal_ && status.steps == 0 && now < progress_period(false))) return;
  next_seconds_ = now + progress_period(terminal_);
  if (std::exchange(shown_steps_, status.steps) == status.steps && may_pause_) return;
  std::string figures =
      throughput.done() ? fmt::format("{}%, ", percent_of(*throughput.done())) : "";
  figures += fmt::format("step {}", status.steps);
  if (state == JobState::kRunning) {
    const size_t workers = status.pids.size();
    figures += fmt::format(" on {} worker{}", workers, workers == 1 ? "" : "s");
    if (const auto rate = throughput.rows_per_second(now))
      figures += *rate < 10 ? fmt::format(", {:.2g} rows/s", *rate)
                            : fmt::format(", {:.0f} rows/s", *rate);
    if (const auto left = throughput.seconds_left(now))
      figures += fmt::format(", {:.0f} s left", *left);
  }
  add({Notice::Kind::kErrorOutput,
       progress_line(name_of(state), throughput.done(), figures, terminal_)});
  bar_drawn_ = terminal_;
}

void NoticeQueue::post_summary(double now, JobState state, const JobStatus& status) {
  if (!std::exchange(shows_, false)) return;
  post_line(fmt::format("{} at step {}, after {:.1f} s", name_of(state), status.steps, now));
  if (status.time.wait > 0) post_line(describe(status.time));
  if (!status.advice.empty()) post_line(status.advice);
}

bool NoticeQueue::full() const {
  constexpr size_t kMaxBytes = 4 * kMiB;
  return bytes_ >= kMaxBytes;
}

std::vector<Notice> NoticeQueue::take() {
  bytes_ = 0;
  return std::exchange(notices_, {});
}

}  // namespace headrace::train
