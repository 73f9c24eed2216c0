#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>

#include "order/step_sequence.h"

namespace headrace::order {

/// Consecutive items of a lane that are loaded into memory together. A lane is cut into segments of
/// equal length.
struct Segment {
  int64_t epoch = 0;
  LaneRun run;
  int64_t first_global_step = 0;  ///< The first step that needs the segment.
  int64_t last_global_step = 0;   ///< No later step needs it.
};

/// Lists the segments that a step sequence needs, each once, in the order in which they are first
/// needed.
class SegmentWalk {
 public:
  /// `sequence` must outlive the walk.
  SegmentWalk(const StepSequence& sequence, int64_t segment_rows);

  /// Returns nothing once the sequence has ended, or if it never gives this rank a row.
  std::optional<Segment> next();

 private:
  void visit_step();
  void add(int64_t lane, int64_t first_item);

  const StepSequence& sequence_;
  int64_t segment_rows_;
  int64_t global_step_;
  bool idle_;
  int64_t quiet_steps_ = 0;
  std::map<int64_t, Segment> latest_;  ///< The last segment of each lane in this epoch.
  std::deque<Segment> found_;
};

}  // namespace headrace::order
