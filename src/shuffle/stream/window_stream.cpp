#include "shuffle/stream/window_stream.h"

#include <algorithm>

#include "core/stopwatch.h"
#include "shuffle/stream/reader_pool.h"
#include "shuffle/stream/segment_provider.h"
#include "shuffle/stream/stream_shape.h"

namespace headrace::shuffle {
namespace {

class StreamLoader : public SegmentLoader {
 public:
  StreamLoader(const SegmentProviderFactory& factory, const order::StepSequence& sequence,
               const StreamShape& shape)
      : factory_(factory),
        sequence_(sequence),
        shape_(shape),
        lanes_(sequence.schedule().touched_lanes()),
        readers_(factory.pipeline(), factory.metrics(), shape.readers, sequence.spec().lanes) {}

  [[nodiscard]] int64_t bytes(const order::Segment& segment) const override {
    const dataset::ScanPipeline& pipeline = factory_.pipeline();
    const auto& [lane, items] = segment.run;
    if (!pipeline.layout.ragged()) return table_bytes(pipeline, items.size());
    int64_t bytes = 0;
    for (const order::BlockRun& run : sequence_.order(segment.epoch)->block_runs(lane, items)) {
      bytes += run.ids.size() * pipeline.record_bytes_in(run.block);
    }
    return RecordTable::bytes_for(pipeline.layout, items.size(), divide_up(bytes, items.size()));
  }

  /// One reader goes through a block, while others take later blocks. Whole lanes follow each other
  /// in their blocks, so there each reader goes through its share of the lanes.
  [[nodiscard]] std::pair<int64_t, int64_t> chain(const order::Segment& segment) const override {
    const auto& [lane, items] = segment.run;
    if (shape_.whole_lanes) return {(lane - lanes_.begin) * shape_.readers / lanes_.size(), 0};
    if (shape_.serial_lanes) return {lane, 0};
    const auto order = sequence_.order(segment.epoch);
    return {lane, order->block_runs(lane, {items.begin, items.begin + 1})[0].block};
  }

  RecordTable load(const order::Segment& segment) override {
    const Stopwatch watch;
    const auto order = sequence_.order(segment.epoch);
    const auto& [lane, items] = segment.run;
    RecordTable table = factory_.make_table(items.size());
    int64_t slot = 0;
    for (const order::BlockRun& run : order->block_runs(lane, items)) {
      const int64_t lane_left = order->lane_rows(lane) - items.begin - slot;
      const int64_t block_end = factory_.pipeline().manifest().block_ids(run.block).end;
      const int64_t until =
          shape_.whole_lanes ? block_end : std::min(block_end, run.ids.begin + lane_left);
      readers_.borrow(run.ids.begin)
          ->read(run.ids, until, [&](Range ids, std::span<const Column> columns) {
            table.pack(slot, columns, ids.size());
            slot += ids.size();
          });
    }
    factory_.metrics().add(Stage::kRead, segment.epoch, watch.seconds());
    return table;
  }

  void find_slots(const order::Segment& segment, Range /*items*/,
                  std::span<int64_t> slots) const override {
    for (int64_t& source : slots) source -= segment.run.items.begin;
  }

 private:
  const SegmentProviderFactory& factory_;
  const order::StepSequence& sequence_;
  StreamShape shape_;
  Range lanes_;
  ReaderPool readers_;
};

class StreamProviderFactory : public SegmentProviderFactory {
 public:
  StreamProviderFactory(dataset::ScanPipeline pipeline, const StreamShape& shape,
                        dataset::StageMetrics& metrics)
      : SegmentProviderFactory(std::move(pipeline), shape.segments, metrics), shape_(shape) {}

 private:
  std::unique_ptr<SegmentLoader> loader(const order::StepSequence& sequence) override {
    return std::make_unique<StreamLoader>(*this, sequence, shape_);
  }

  StreamShape shape_;
};

}  // namespace

std::unique_ptr<RowProviderFactory> stream_provider_factory(dataset::ScanPipeline pipeline,
                                                            const order::Schedule& schedule,
                                                            const OrderSpec& order,
                                                            const dataset::Resources& resources,
                                                            dataset::StageMetrics& metrics) {
  const StreamShape shape = stream_shape(pipeline, schedule, order, resources);
  return std::make_unique<StreamProviderFactory>(std::move(pipeline), shape, metrics);
}

}  // namespace headrace::shuffle
