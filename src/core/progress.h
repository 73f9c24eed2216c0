#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "core/stopwatch.h"

namespace headrace::inline core {

/// Work that ends within this time shows no progress.
inline constexpr double kQuietSeconds = 2;

/// Returns false if HEADRACE_PROGRESS=0 is set.
bool progress_wanted();

/// The seconds between two progress lines.
constexpr double progress_period(bool terminal) {
  return terminal ? 0.2 : 15;
}

/// Rounds a finished fraction to a percentage, which is 100 only once all is done.
int64_t percent_of(double share);

/// Formats a progress line. On a terminal it overwrites the previous line, and has a bar if
/// `share`, the finished fraction from 0 to 1, is known.
std::string progress_line(std::string_view title, std::optional<double> share,
                          std::string_view figures, bool terminal);

/// Reports long work on standard error: a bar on a terminal, a line now and then elsewhere.
class Progress {
 public:
  Progress(std::string_view title, int64_t total, std::string unit);

  /// This form is for work of unknown length.
  explicit Progress(std::string_view title) : Progress(title, 0, "") {}
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  /// Counts finished work, and prints a line if one is due and `visible` is set. Thread-safe.
  void add(int64_t count, bool visible = true);

 private:
  void show();

  std::string title_;
  int64_t total_;
  std::string unit_;
  bool terminal_;
  Stopwatch watch_;
  std::atomic<int64_t> done_ = 0;
  std::atomic<double> next_seconds_;
  std::mutex printing_;
  bool shown_ = false;
};

}  // namespace headrace::inline core
