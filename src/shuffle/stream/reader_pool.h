#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>

#include "dataset/store/scan_pipeline.h"

namespace headrace::shuffle {

/// Keeps readers open between the segments of their lanes, as far as memory allows. Opening a block
/// again would mean decoding its dictionaries again. Thread-safe.
class ReaderPool {
 public:
  /// At most `capacity` readers exist, idle or borrowed, provided that no more than that are
  /// borrowed at once.
  ReaderPool(const dataset::ScanPipeline& pipeline, dataset::StageMetrics& metrics,
             int64_t capacity, int64_t lanes)
      : pipeline_(pipeline),
        metrics_(metrics),
        capacity_(capacity),
        max_idle_borrows_(4 * (capacity + lanes)) {}

  using Handle = std::unique_ptr<dataset::ScanReader, std::function<void(dataset::ScanReader*)>>;

  /// Borrows the reader that stopped just before the row `id`, or else another one. Destroying the
  /// handle returns it to the pool.
  Handle borrow(int64_t id);

 private:
  struct IdleReader {
    std::unique_ptr<dataset::ScanReader> reader;
    int64_t since;
  };

  std::unique_ptr<dataset::ScanReader> choose(int64_t id);

  const dataset::ScanPipeline& pipeline_;
  dataset::StageMetrics& metrics_;
  int64_t capacity_;
  /// A reader that stays idle for this many calls of `borrow` may go to another lane.
  int64_t max_idle_borrows_;
  std::mutex mutex_;
  std::deque<IdleReader> idle_;
  int64_t readers_ = 0;
  int64_t borrows_ = 0;
};

}  // namespace headrace::shuffle
