#include "shuffle/stream/segment_provider.h"

#include <algorithm>
#include <numeric>

#include "core/stopwatch.h"

namespace headrace::shuffle {
namespace {

class SegmentProvider : public RowProvider {
 public:
  SegmentProvider(const dataset::ScanPipeline& pipeline, const order::StepSequence& sequence,
                  std::unique_ptr<SegmentLoader> loader, const SegmentOptions& segment_options,
                  dataset::StageMetrics& metrics)
      : layout_(pipeline.layout),
        metrics_(metrics),
        columns_(pipeline.executor.outputs().size()),
        sequence_(sequence),
        segment_rows_(segment_options.segment_rows),
        loader_(std::move(loader)),
        queue_(sequence, *loader_, segment_options) {
    std::iota(columns_.begin(), columns_.end(), 0);
  }

  void fetch(const RowRequest& request, std::span<Column> out,
             const BufferPool& /*pool*/) override {
    std::vector<int64_t> slots(request.sources.begin(), request.sources.end());
    std::vector<const std::byte*> records(slots.size());
    int64_t row = 0;
    double stalled = 0;
    for (const order::LaneRun& run : request.runs) {
      for (int64_t item = run.items.begin; item < run.items.end;) {
        const Stopwatch watch;
        const auto& [segment, table] =
            queue_.wait_for(request.epoch, run.lane, item / segment_rows_ * segment_rows_);
        stalled += watch.seconds();
        const Range items{item, std::min(run.items.end, segment.run.items.end)};
        loader_->find_slots(segment, items, std::span(slots).subspan(row, items.size()));
        for (; item < items.end; ++item, ++row) records[row] = table->at(slots[row]);
      }
    }
    metrics_.stalled_seconds += stalled;
    layout_.unpack(records, columns_, out);
  }

  void retire(int64_t global_step) override {
    queue_.retire(global_step);
    loader_->reach_epoch(sequence_.epoch_of(global_step));
  }

 private:
  const dataset::RecordLayout& layout_;
  dataset::StageMetrics& metrics_;
  std::vector<int> columns_;
  const order::StepSequence& sequence_;
  int64_t segment_rows_;
  std::unique_ptr<SegmentLoader> loader_;
  SegmentQueue queue_;
};

}  // namespace

std::unique_ptr<RowProvider> SegmentProviderFactory::provider(const order::StepSequence& sequence) {
  return std::make_unique<SegmentProvider>(pipeline_, sequence, loader(sequence), segment_options_,
                                           metrics());
}

int64_t table_bytes(const dataset::ScanPipeline& pipeline, int64_t slots) {
  return RecordTable::bytes_for(pipeline.layout, pipeline.bytes_of(slots) / pipeline.record_bytes,
                                pipeline.record_bytes);
}

int64_t segments_touched(int64_t rows, int64_t segment_rows, int64_t lane_rows) {
  return std::min(1 + divide_up(rows - 1, segment_rows), divide_up(lane_rows, segment_rows));
}

}  // namespace headrace::shuffle
