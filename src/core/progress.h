#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>

#include "core/stopwatch.h"

namespace headrace {

/// Reports long work on standard error: a bar on a terminal, a line now and then elsewhere. Work
/// that ends within two seconds shows nothing, and neither does any with HEADRACE_PROGRESS=0.
class Progress {
 public:
  Progress(std::string title, int64_t total, std::string unit);

  /// For work of unknown length.
  explicit Progress(std::string title) : Progress(std::move(title), 0, "") {}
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

}  // namespace headrace
