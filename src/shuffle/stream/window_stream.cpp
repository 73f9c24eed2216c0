#include "shuffle/stream/window_stream.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/stopwatch.h"
#include "headrace/byte_size.h"
#include "headrace/warning.h"
#include "shuffle/stream/reader_pool.h"
#include "shuffle/stream/segment_provider.h"

namespace headrace::shuffle {
namespace {

/// The size of a segment, and the memory that one rank needs for streaming.
struct StreamNeeds {
  StreamNeeds(const dataset::ScanPipeline& pipeline, const order::Schedule& schedule,
              const OrderSpec& order)
      : lanes(schedule.touched_lanes().size()) {
    // A segment is one window, or several small ones, so that loading it is worth handing to a
    // thread.
    int64_t worthwhile = std::max(4 * kMiB / order.lanes, 256 * kKiB) / pipeline.record_bytes;
    // A segment's blocks are read one after another, so over a network it must have few.
    if (pipeline.manifest().remote)
      worthwhile = std::min(worthwhile, 4 * (schedule.rows / pipeline.manifest().blocks()));
    segment_rows = order.window_rows * std::max<int64_t>(worthwhile / order.window_rows, 1);
    measure(pipeline, schedule, order);
  }

  /// Returns the needs of loading each lane as one segment.
  [[nodiscard]] StreamNeeds with_whole_lanes(const dataset::ScanPipeline& pipeline,
                                             const order::Schedule& schedule,
                                             const OrderSpec& order) const {
    StreamNeeds whole = *this;
    whole.segment_rows = round_up(divide_up(schedule.rows, order.lanes), order.window_rows);
    whole.measure(pipeline, schedule, order);
    return whole;
  }

  void measure(const dataset::ScanPipeline& pipeline, const order::Schedule& schedule,
               const OrderSpec& order) {
    const int64_t lane_rows = divide_up(schedule.rows, order.lanes);
    const int64_t step_rows =
        std::min(divide_up(schedule.positions(0).size(), order.lanes), schedule.slice_rows());
    const int64_t segments = lanes * segments_touched(step_rows, segment_rows, lane_rows);
    const int64_t slots = std::min(segment_rows, lane_rows);
    segment_bytes = table_bytes(pipeline, slots);
    step_bytes =
        segments * RecordTable::bytes_for(pipeline.layout, slots,
                                          pipeline.heaviest_record_bytes(segments * slots));
    // A lane's next segment must be loaded while the current one is in use. A step needs both only
    // for a moment, unless it takes much of a segment.
    const bool has_next = segments > lanes && 4 * step_rows <= segment_rows;
    ahead_segments = has_next ? 0 : lanes;
  }

  int64_t lanes;
  int64_t segment_rows;
  int64_t segment_bytes = 0;
  int64_t step_bytes = 0;
  int64_t ahead_segments = 0;  ///< Beyond a step's, so many keep the consumer from waiting.
};

struct StreamShape {
  int64_t readers;

  /// Whether only one thread at a time reads a lane. Two threads in one lane can end up in the same
  /// block, and both then read its start.
  bool serial_lanes;

  /// Whether a segment is a whole lane. Its reader then stays open for the next lane.
  bool whole_lanes = false;
};

class StreamLoader : public SegmentLoader {
 public:
  StreamLoader(const SegmentProviderFactory& factory, const order::StepSequence& sequence,
               StreamShape shape)
      : factory_(factory),
        sequence_(sequence),
        shape_(shape),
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

  /// Returns the block in which the segment starts. So one reader goes through a block, while
  /// others take later blocks.
  [[nodiscard]] int64_t chain(const order::Segment& segment) const override {
    if (shape_.serial_lanes) return 0;
    const int64_t first = segment.run.items.begin;
    return sequence_.order(segment.epoch)
        ->block_runs(segment.run.lane, {first, first + 1})[0]
        .block;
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
  ReaderPool readers_;
};

class StreamProviderFactory : public SegmentProviderFactory {
 public:
  StreamProviderFactory(dataset::ScanPipeline pipeline, const SegmentOptions& segment_options,
                        StreamShape shape, dataset::StageMetrics& metrics)
      : SegmentProviderFactory(std::move(pipeline), segment_options, metrics), shape_(shape) {}

 private:
  std::unique_ptr<SegmentLoader> loader(const order::StepSequence& sequence) override {
    return std::make_unique<StreamLoader>(*this, sequence, shape_);
  }

  StreamShape shape_;
};

}  // namespace

int64_t min_stream_bytes(const dataset::ScanPipeline& pipeline, const order::Schedule& schedule,
                         const OrderSpec& order) {
  return StreamNeeds(pipeline, schedule, order).step_bytes + pipeline.reader_bytes;
}

std::unique_ptr<RowProviderFactory> stream_provider_factory(dataset::ScanPipeline pipeline,
                                                            const order::Schedule& schedule,
                                                            const OrderSpec& order,
                                                            const dataset::Resources& resources,
                                                            dataset::StageMetrics& metrics) {
  // Memory beyond what one step needs goes first to open readers, and then to loading further
  // ahead.
  const StreamNeeds needs(pipeline, schedule, order);
  const int threads = pipeline.reading_threads(resources.threads);
  // The dictionaries of a wide table can take more memory than its rows, and then an open reader
  // for each lane is a loss.
  const StreamNeeds whole = needs.with_whole_lanes(pipeline, schedule, order);
  const int64_t whole_bytes = whole.step_bytes + (threads * pipeline.reader_bytes);
  if (!pipeline.manifest().remote && whole_bytes <= resources.memory_bytes &&
      3 * whole_bytes < 2 * (needs.step_bytes + (needs.lanes * pipeline.reader_bytes))) {
    const SegmentOptions segment_options{
        .segment_rows = whole.segment_rows,
        .threads = threads,
        .resident_bytes =
            whole.step_bytes + std::min(resources.memory_bytes - whole_bytes, whole.step_bytes)};
    return std::make_unique<StreamProviderFactory>(
        std::move(pipeline), segment_options,
        StreamShape{.readers = threads, .serial_lanes = true, .whole_lanes = true}, metrics);
  }
  const int64_t readers =
      std::clamp<int64_t>((resources.memory_bytes - needs.step_bytes) / pipeline.reader_bytes, 1,
                          needs.lanes + threads);
  // If there are fewer lanes than threads, the extra threads can only work on later blocks.
  const int64_t block_bytes = table_bytes(pipeline, schedule.rows / pipeline.manifest().blocks());
  if (readers < needs.lanes && block_bytes > 2 * needs.segment_bytes &&
      pipeline.reader_bytes > 4 * needs.segment_bytes) {
    warn(fmt::format(
        "streaming '{}' will be slow: `memory` keeps only {} of this rank's {} lanes open, and "
        "the others enter their block anew for each window. Add {} to it, lower lanes, "
        "or use shuffle='global'",
        pipeline.manifest().title, readers, needs.lanes,
        format_bytes((needs.lanes - readers) * pipeline.reader_bytes)));
  }
  const int64_t idle_threads =
      std::max<int64_t>(std::min<int64_t>(threads, readers) - needs.lanes, 0);
  const int64_t useful = ((needs.ahead_segments + threads) * needs.segment_bytes) +
                         std::min(idle_threads * std::min(block_bytes, kGiB), 2 * kGiB);
  const int64_t room = resources.memory_bytes - (readers * pipeline.reader_bytes);
  const SegmentOptions segment_options{
      .segment_rows = needs.segment_rows,
      .threads = static_cast<int>(std::min<int64_t>(threads, readers)),
      .resident_bytes = std::min(room, needs.step_bytes + useful)};
  const bool shared_blocks_are_costly = pipeline.manifest().remote &&
                                        order.shuffle == Shuffle::kWindow &&
                                        2 * block_bytes > needs.segment_bytes;
  const StreamShape shape{readers, needs.lanes >= threads || shared_blocks_are_costly};
  return std::make_unique<StreamProviderFactory>(std::move(pipeline), segment_options, shape,
                                                 metrics);
}

}  // namespace headrace::shuffle
