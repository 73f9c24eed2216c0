#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>

#include "dataset/store/scan_pipeline.h"

namespace headrace::shuffle {

/// Keeps readers open between the segments of their lanes, as far as memory allows: entering a
/// block again means decoding its dictionaries again. Thread-safe.
class ReaderPool {
 public:
  /// At most `capacity` readers exist, shelved or lent, if no more than that are lent at once.
  ReaderPool(const dataset::ScanPipeline& pipeline, dataset::StageMetrics& metrics,
             int64_t capacity, int64_t lanes)
      : pipeline_(pipeline),
        metrics_(metrics),
        capacity_(capacity),
        patience_(4 * (capacity + lanes)) {}

  using Handle = std::unique_ptr<dataset::ScanReader, std::function<void(dataset::ScanReader*)>>;

  /// The reader that stopped just before the row `id`, or else another. It comes back by itself.
  Handle borrow(int64_t id);

 private:
  struct Shelved {
    std::unique_ptr<dataset::ScanReader> reader;
    int64_t since;
  };

  std::unique_ptr<dataset::ScanReader> choose(int64_t id);

  const dataset::ScanPipeline& pipeline_;
  dataset::StageMetrics& metrics_;
  int64_t capacity_;
  int64_t patience_;  ///< The loans after which nobody will come for a reader any more.
  std::mutex mutex_;
  std::deque<Shelved> shelf_;
  int64_t readers_ = 0;
  int64_t loans_ = 0;
};

}  // namespace headrace::shuffle
