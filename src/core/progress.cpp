#include "core/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <limits>

#include "core/environment.h"

namespace headrace {

Progress::Progress(std::string title, int64_t total, std::string unit)
    : title_(std::move(title)),
      total_(total),
      unit_(std::move(unit)),
      terminal_(isatty(STDERR_FILENO) != 0),
      next_seconds_(environment("HEADRACE_PROGRESS") == "0" ? std::numeric_limits<double>::max()
                                                            : 2.0) {}

Progress::~Progress() {
  if (!shown_) return;
  if (done_ >= total_) show();
  if (terminal_) std::fputc('\n', stderr);
}

void Progress::add(int64_t count, bool visible) {
  done_ += count;
  if (!visible || watch_.seconds() < next_seconds_) return;
  const std::unique_lock lock(printing_, std::try_to_lock);
  if (!lock) return;
  next_seconds_ = watch_.seconds() + (terminal_ ? 0.2 : 15);
  shown_ = true;
  show();
}

void Progress::show() {
  const int64_t done = done_;
  const double share =
      std::min(1.0, static_cast<double>(done) / static_cast<double>(std::max<int64_t>(total_, 1)));
  const double seconds = watch_.seconds();
  const std::string time = done < total_ && done > 0
                               ? fmt::format("{:.0f} s left", (seconds / share) - seconds)
                               : fmt::format("{:.1f} s", seconds);
  const std::string figures =
      total_ == 0 ? time : fmt::format("{:.0f}% of {} {}, {}", 100 * share, total_, unit_, time);
  const std::string filled(static_cast<size_t>(share * 16), '#');
  const std::string bar = total_ == 0 ? "" : fmt::format("[{:<16}] ", filled);
  // A line that wraps could not be drawn over, so wrapping is off while it is written.
  const std::string line =
      terminal_ ? fmt::format("\r\033[?7l{}: {}{}\033[K\033[?7h", title_, bar, figures)
                : fmt::format("headrace: {}: {}\n", title_, figures);
  std::fputs(line.c_str(), stderr);
}

}  // namespace headrace
