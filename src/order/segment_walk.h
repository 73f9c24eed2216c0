#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>

#include "order/step_sequence.h"

namespace headrace::order {

/// One of the equal stretches into which a lane's items are cut, to be loaded as a whole.
struct Segment {
  int64_t epoch = 0;
  LaneRun run;
  int64_t first_tick = 0;  ///< The first step that needs it.
  int64_t last_tick = 0;   ///< No later step does.
};

/// Lists the segments that a course needs, each once, in the order in which it first needs them.
class SegmentWalk {
 public:
  /// `course` outlives the walk.
  SegmentWalk(const StepSequence& course, int64_t segment_rows);

  /// Nothing once the course has ended, or if it never gives this rank a row.
  std::optional<Segment> next();

 private:
  void visit_tick();
  void add(int64_t lane, int64_t first_item);

  const StepSequence& course_;
  int64_t segment_rows_;
  int64_t tick_;
  bool idle_;
  int64_t quiet_ticks_ = 0;
  std::map<int64_t, Segment> latest_;  ///< By lane, in this epoch.
  std::deque<Segment> found_;
};

}  // namespace headrace::order
