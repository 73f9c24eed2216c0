#pragma once

#include <memory>

#include "shuffle/row_provider.h"
#include "shuffle/stream/segment_queue.h"

namespace headrace {

/// A supplier whose rows come from segments that are loaded ahead: windows, buckets or downloads.
/// Its supplies give the feed's outputs.
class StagedSupplier : public Supplier {
 public:
  std::unique_ptr<Supply> supply(const Course& course) final;
  [[nodiscard]] int64_t memory_bytes() const final { return pool_.used_bytes(); }

  [[nodiscard]] const Feed& feed() const { return feed_; }
  [[nodiscard]] const BufferPool& pool() const { return pool_; }
  [[nodiscard]] Meter& meter() const { return meter_; }
  [[nodiscard]] RecordTable make_table(int64_t slots) const {
    return {feed_.layout, slots, feed_.record_bytes, pool_};
  }

 protected:
  StagedSupplier(Feed feed, const Staging& staging, Meter& meter)
      : feed_(std::move(feed)),
        staging_(staging),
        meter_(meter),
        pool_(staging.resident_bytes + staging.idle_bytes) {}

  /// `course` and this outlive the loader.
  virtual std::unique_ptr<SegmentLoader> loader(const Course& course) = 0;

 private:
  Feed feed_;
  Staging staging_;
  Meter& meter_;
  BufferPool pool_;
};

/// What a table of `slots` of the feed's records takes.
int64_t table_bytes(const Feed& feed, int64_t slots);

/// The most segments that `rows` consecutive items of a lane of `lane_rows` can touch.
int64_t segments_touched(int64_t rows, int64_t segment_rows, int64_t lane_rows);

}  // namespace headrace
