#include "shuffle/stream/stream_shape.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "headrace/byte_size.h"
#include "headrace/warning.h"
#include "shuffle/stream/segment_provider.h"

namespace headrace::shuffle {
namespace {

/// The memory that one rank needs for segments of one size.
struct StreamNeeds {
  StreamNeeds(const dataset::ScanPipeline& pipeline, const order::Schedule& schedule,
              const OrderSpec& order, int64_t wanted_rows)
      : lanes(schedule.touched_lanes().size()),
        step_rows(std::min(divide_up(schedule.step_rows(), order.lanes), schedule.slice_rows())),
        segment_rows(order.window_rows * std::max<int64_t>(wanted_rows / order.window_rows, 1)) {
    const int64_t lane_rows = divide_up(schedule.rows, order.lanes);
    const int64_t segments = lanes * segments_touched(step_rows, segment_rows, lane_rows);
    const int64_t slots = std::min(segment_rows, lane_rows);
    segment_bytes = table_bytes(pipeline, slots);
    step_bytes =
        segments * RecordTable::bytes_for(pipeline.layout, slots,
                                          pipeline.heaviest_record_bytes(segments * slots));
    // A lane's next segment must be loaded while the current one is in use. Room for a step covers
    // that, unless a step takes much of a segment.
    ahead_segments = segments > lanes && 4 * step_rows <= segment_rows ? 0 : lanes;
  }

  int64_t lanes;
  int64_t step_rows;  ///< Of one lane.
  int64_t segment_rows;
  int64_t segment_bytes;
  int64_t step_bytes;
  int64_t ahead_segments;
};

/// A segment is one window, or several small ones, so that loading it is worth handing to a thread.
StreamNeeds usual_needs(const dataset::ScanPipeline& pipeline, const order::Schedule& schedule,
                        const OrderSpec& order) {
  int64_t rows = std::max(4 * kMiB / order.lanes, 256 * kKiB) / pipeline.record_bytes;
  // A segment's blocks are read one after another, so over a network it must have few.
  if (pipeline.manifest().remote)
    rows = std::min(rows, 4 * (schedule.rows / pipeline.manifest().blocks()));
  return {pipeline, schedule, order, rows};
}

/// Only the mean size of ragged rows is known, and a block's bytes may all lie in a few of its
/// rows.
bool segments_may_outgrow(const dataset::ScanPipeline& pipeline, int64_t memory_bytes) {
  const formats::Manifest& manifest = pipeline.manifest();
  for (int64_t block = 0; pipeline.layout.ragged() && block < manifest.blocks(); ++block) {
    if (pipeline.record_bytes_in(block) > memory_bytes / 4 / manifest.block_ids(block).size())
      return true;
  }
  return false;
}

/// Segments of such rows are kept short, though no shorter than a step.
StreamNeeds cautious_needs(const dataset::ScanPipeline& pipeline, const order::Schedule& schedule,
                           const OrderSpec& order, const StreamNeeds& usual) {
  const int64_t rows = std::min(usual.segment_rows, std::max<int64_t>(usual.step_rows, 128));
  return {pipeline, schedule, order, rows};
}

/// The dictionaries of a wide table can take more memory than its rows. An open reader for each
/// lane is then a loss, and a few readers load the lanes whole.
std::optional<StreamShape> whole_lanes(const dataset::ScanPipeline& pipeline,
                                       const order::Schedule& schedule, const OrderSpec& order,
                                       const dataset::Resources& resources,
                                       const StreamNeeds& usual) {
  const int64_t reader_bytes = usual.lanes * pipeline.reader_bytes;
  if (pipeline.manifest().remote || reader_bytes < 128 * kMiB) return std::nullopt;
  const StreamNeeds whole(pipeline, schedule, order,
                          round_up(divide_up(schedule.rows, order.lanes), order.window_rows));
  const int64_t readers = std::min<int64_t>(resources.threads, whole.lanes);
  const int64_t bytes = whole.step_bytes + (readers * pipeline.reader_bytes);
  // The first batch waits for all of it, and so it must not be large.
  if (bytes > std::min({resources.memory_bytes, usual.step_bytes + reader_bytes, kGiB}))
    return std::nullopt;
  const int64_t next_epoch_bytes = std::min(resources.memory_bytes - bytes, whole.step_bytes);
  return StreamShape{.segments = {.segment_rows = whole.segment_rows,
                                  .threads = static_cast<int>(readers),
                                  .resident_bytes = whole.step_bytes + next_epoch_bytes},
                     .readers = readers,
                     .whole_lanes = true};
}

}  // namespace

int64_t min_stream_bytes(const dataset::ScanPipeline& pipeline, const order::Schedule& schedule,
                         const OrderSpec& order) {
  return usual_needs(pipeline, schedule, order).step_bytes + pipeline.reader_bytes;
}

StreamShape stream_shape(const dataset::ScanPipeline& pipeline, const order::Schedule& schedule,
                         const OrderSpec& order, const dataset::Resources& resources) {
  const StreamNeeds needs = usual_needs(pipeline, schedule, order);
  const bool may_outgrow = segments_may_outgrow(pipeline, resources.memory_bytes);
  if (!may_outgrow) {
    if (auto shape = whole_lanes(pipeline, schedule, order, resources, needs)) return *shape;
  }
  // Memory beyond what one step needs goes first to open readers, and then to loading further
  // ahead.
  const int threads = pipeline.reading_threads(resources.threads);
  // Where segments may outgrow their estimates, blocks are too large for further readers to load
  // later ones ahead.
  const int64_t readers =
      std::clamp<int64_t>((resources.memory_bytes - needs.step_bytes) / pipeline.reader_bytes, 1,
                          needs.lanes + (may_outgrow ? 0 : threads));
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
  // If there are fewer lanes than threads, the extra threads can only work on later blocks.
  const int64_t idle_threads =
      std::max<int64_t>(std::min<int64_t>(threads, readers) - needs.lanes, 0);
  const int64_t ahead_segments = pipeline.manifest().remote ? needs.lanes : needs.ahead_segments;
  const int64_t useful = ((ahead_segments + threads) * needs.segment_bytes) +
                         std::min(idle_threads * std::min(block_bytes, kGiB), 2 * kGiB);
  int64_t spare = resources.memory_bytes - (readers * pipeline.reader_bytes) - needs.step_bytes;
  int64_t segment_rows = needs.segment_rows;
  // A lane without an open reader would enter its block anew for each of the short segments.
  if (readers >= needs.lanes && may_outgrow) {
    segment_rows = cautious_needs(pipeline, schedule, order, needs).segment_rows;
    spare /= 4;  // The rest is left for pages and segments that are larger than their estimates.
  }
  const bool shared_blocks_are_costly = pipeline.manifest().remote &&
                                        order.shuffle == Shuffle::kWindow &&
                                        2 * block_bytes > needs.segment_bytes;
  return {.segments = {.segment_rows = segment_rows,
                       .threads = static_cast<int>(std::min<int64_t>(threads, readers)),
                       .resident_bytes = needs.step_bytes + std::min(spare, useful)},
          .readers = readers,
          .serial_lanes = needs.lanes >= threads || shared_blocks_are_costly};
}

}  // namespace headrace::shuffle
