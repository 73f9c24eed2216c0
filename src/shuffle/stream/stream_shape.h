#pragma once

#include <cstdint>

#include "dataset/store/resources.h"
#include "dataset/store/scan_pipeline.h"
#include "order/schedule.h"
#include "shuffle/stream/segment_queue.h"

namespace headrace::shuffle {

/// How a stream spends its memory and threads. Nothing in it changes the rows.
struct StreamShape {
  SegmentOptions segments;
  int64_t readers = 1;

  /// Whether only one thread at a time reads a lane. Two threads in one lane can end up in the same
  /// block, and both then read its start.
  bool serial_lanes = true;

  /// Whether a segment is a whole lane. Its reader then stays open for the next lane.
  bool whole_lanes = false;
};

/// The least memory that one rank needs to stream the pipeline.
int64_t min_stream_bytes(const dataset::ScanPipeline& pipeline, const order::Schedule& schedule,
                         const OrderSpec& order);

/// Warns if `resources` make the stream slow.
StreamShape stream_shape(const dataset::ScanPipeline& pipeline, const order::Schedule& schedule,
                         const OrderSpec& order, const dataset::Resources& resources);

}  // namespace headrace::shuffle
