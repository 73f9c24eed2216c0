#pragma once

#include <memory>

#include "shuffle/row_provider.h"
#include "shuffle/stream/segment_queue.h"

namespace headrace::shuffle {

/// The base of the strategies that load rows ahead in segments: windows, buckets or single remote
/// rows. Its providers give the output columns of the `ScanPipeline`.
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
  SegmentProviderFactory(dataset::ScanPipeline pipeline, const SegmentOptions& segment_options,
                         dataset::StageMetrics& metrics)
      : pipeline_(std::move(pipeline)),
        segment_options_(segment_options),
        metrics_(metrics),
        pool_(segment_options.resident_bytes + segment_options.idle_bytes) {}

  /// `sequence` and the factory must outlive the segment loader.
  virtual std::unique_ptr<SegmentLoader> loader(const order::StepSequence& sequence) = 0;

 private:
  dataset::ScanPipeline pipeline_;
  SegmentOptions segment_options_;
  dataset::StageMetrics& metrics_;
  BufferPool pool_;
};

/// Estimates the memory of a `RecordTable` that holds `slots` of the pipeline's records.
int64_t table_bytes(const dataset::ScanPipeline& pipeline, int64_t slots);

/// The maximum number of segments that `rows` consecutive items can touch, in a lane of `lane_rows`
/// rows.
int64_t segments_touched(int64_t rows, int64_t segment_rows, int64_t lane_rows);

}  // namespace headrace::shuffle
