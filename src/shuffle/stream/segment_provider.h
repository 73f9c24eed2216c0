#pragma once

#include <memory>

#include "shuffle/row_provider.h"
#include "shuffle/stream/segment_queue.h"

namespace headrace::shuffle {

/// A supplier whose rows come from segments that are loaded ahead: windows, buckets or downloads.
/// Its supplies give the feed's outputs.
class SegmentProviderFactory : public RowProviderFactory {
 public:
  std::unique_ptr<RowProvider> provider(const order::StepSequence& sequence) final;
  [[nodiscard]] int64_t memory_bytes() const final { return pool_.used_bytes(); }

  [[nodiscard]] const dataset::ScanPipeline& pipeline() const { return pipeline_; }
  [[nodiscard]] const BufferPool& pool() const { return pool_; }
  [[nodiscard]] dataset::StageMetrics& metrics() const { return metrics_; }
  [[nodiscard]] RecordTable make_table(int64_t slots) const {
    return {pipeline_.layout, slots, pipeline_.record_bytes, pool_};
  }

 protected:
  SegmentProviderFactory(dataset::ScanPipeline pipeline, const SegmentOptions& staging,
                         dataset::StageMetrics& metrics)
      : pipeline_(std::move(pipeline)),
        staging_(staging),
        metrics_(metrics),
        pool_(staging.resident_bytes + staging.idle_bytes) {}

  /// `sequence` and this outlive the loader.
  virtual std::unique_ptr<SegmentLoader> loader(const order::StepSequence& sequence) = 0;

 private:
  dataset::ScanPipeline pipeline_;
  SegmentOptions staging_;
  dataset::StageMetrics& metrics_;
  BufferPool pool_;
};

/// What a table of `slots` of the feed's records takes.
int64_t table_bytes(const dataset::ScanPipeline& pipeline, int64_t slots);

/// The most segments that `rows` consecutive items of a lane of `lane_rows` can touch.
int64_t segments_touched(int64_t rows, int64_t segment_rows, int64_t lane_rows);

}  // namespace headrace::shuffle
