#include "core/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <limits>

#include "core/environment.h"
#include "core/progress_count.h"
#include "headrace/printable.h"

namespace headrace::inline core {
namespace {

constexpr double kNever = std::numeric_limits<double>::max();

}  // namespace

bool progress_wanted() {
  return environment("HEADRACE_PROGRESS") != "0";
}

int64_t percent_of(double share) {
  return share >= 1 ? 100 : std::min<int64_t>(std::llround(100 * share), 99);
}

std::string progress_line(std::string_view title, std::optional<double> share,
                          std::string_view figures, bool terminal) {
  if (!terminal) return fmt::format("headrace: {}: {}\n", title, figures);
  const std::string filled(static_cast<size_t>(share.value_or(0) * 16), '#');
  const std::string bar = share ? fmt::format("[{:<16}] ", filled) : "";
  // A line that wraps could not be drawn over, so wrapping is off while it is written.
  return fmt::format("\r\033[?7l{}: {}{}\033[K\033[?7h", title, bar, figures);
}

Progress::Progress(std::string_view title, int64_t total, std::string unit)
    : title_(printable(title)),
      total_(total),
      unit_(std::move(unit)),
      terminal_(isatty(STDERR_FILENO) != 0),
      next_seconds_(progress_wanted() ? kQuietSeconds : kNever) {}

Progress::~Progress() {
  if (!shown_) return;
  if (done_ >= total_ && next_seconds_ != kNever) show();
  if (terminal_) std::fputc('\n', stderr);
}

void Progress::add(int64_t count, bool visible) {
  done_ += count;
  ++progress_count;
  if (!visible || watch_.seconds() < next_seconds_) return;
  const std::unique_lock lock(printing_, std::try_to_lock);
  if (!lock || next_seconds_ == kNever) return;
  next_seconds_ = watch_.seconds() + progress_period(terminal_);
  shown_ = true;
  // The destructor prints the last line, and only a terminal would draw that over this one.
  if (terminal_ || total_ == 0 || done_ < total_) show();
}

void Progress::show() {
  const int64_t done = done_;
  if (total_ > 0 && done >= total_) next_seconds_ = kNever;
  const double share =
      std::min(1.0, static_cast<double>(done) / static_cast<double>(std::max<int64_t>(total_, 1)));
  const double seconds = watch_.seconds();
  const std::string time = done < total_ && done > 0
                               ? fmt::format("{:.0f} s left", (seconds / share) - seconds)
                               : fmt::format("{:.1f} s", seconds);
  const std::string figures =
      total_ == 0 ? time : fmt::format("{}% of {} {}, {}", percent_of(share), total_, unit_, time);
  const std::string line =
      progress_line(title_, total_ == 0 ? std::nullopt : std::optional(share), figures, terminal_);
  std::fputs(line.c_str(), stderr);
}

}  // namespace headrace::inline core
