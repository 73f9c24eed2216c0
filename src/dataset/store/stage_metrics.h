#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>

#include "headrace/stage.h"

namespace headrace::dataset {

/// Adds up what a loader's threads have done. Thread-safe.
class StageMetrics {
 public:
  explicit StageMetrics(std::function<void(const StageEvent&)> observer)
      : observer_(std::move(observer)) {}

  void add(Stage stage, int64_t epoch, double seconds) {
    seconds_[static_cast<size_t>(stage)] += seconds;
    if (observer_) observer_({stage, epoch, seconds});
  }

  [[nodiscard]] double seconds(Stage stage) const { return seconds_[static_cast<size_t>(stage)]; }

  std::atomic<int64_t> rows_read = 0;  ///< From the dataset's own files.
  std::atomic<int64_t> scratch_bytes = 0;
  std::atomic<int64_t> reader_bytes = 0;         ///< The sum of the open readers' peaks.
  std::atomic<int64_t> peak_reader_bytes = 0;    ///< About the most that this sum has been.
  std::atomic<double> stalled_seconds = 0;       ///< Of `kGather`, waiting for earlier stages.
  std::atomic<double> early_decode_seconds = 0;  ///< Of `kRead`, decoding or mapping for a cache.

 private:
  std::function<void(const StageEvent&)> observer_;
  std::array<std::atomic<double>, kStages> seconds_{};
};

}  // namespace headrace::dataset
