#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "core/stopwatch.h"

namespace headrace::inline core {

/// Work that ends sooner shows no progress.
inline constexpr double kQuietSeconds = 2;

/// False with HEADRACE_PROGRESS=0.
bool progress_wanted();

/// The seconds from one line to the next.
constexpr double progress_period(bool terminal) {
  return terminal ? 0.2 : 15;
}

/// On a terminal it is drawn over the one before, with a bar if `share`, from 0 to 1, is known.
std::string progress_line(std::string_view title, std::optional<double> share,
                          std::string_view figures, bool terminal);

/// Reports long work on standard error: a bar on a terminal, a line now and then elsewhere.
class Progress {
 public:
  Progress(std::string_view title, int64_t total, std::string unit);

  /// For work of unknown length.
  explicit Progress(std::string_view title) : Progress(title, 0, "") {}
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  /// Thread-safe.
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
