#include "order/segment_walk.h"

#include <algorithm>

namespace headrace::order {

SegmentWalk::SegmentWalk(const StepSequence& sequence, int64_t segment_rows)
    : sequence_(sequence),
      segment_rows_(segment_rows),
      global_step_(sequence.start().step),
      idle_(sequence.schedule().idle()) {}

std::optional<Segment> SegmentWalk::next() {
  while (found_.empty()) {
    if (idle_ || !sequence_.has(global_step_)) return std::nullopt;
    visit_step();
  }
  const Segment segment = found_.front();
  found_.pop_front();
  return segment;
}

void SegmentWalk::visit_step() {
  const Schedule& schedule = sequence_.schedule();
  const int64_t step = sequence_.step_of(global_step_);
  if (step == 0) latest_.clear();
  for (const LaneRun& run : schedule.slice(step)) {
    int64_t item = run.items.begin / segment_rows_ * segment_rows_;
    if (const auto known = latest_.find(run.lane); known != latest_.end()) {
      item = std::max(item, known->second.run.items.end);
    }
    for (; item < run.items.end; item += segment_rows_) add(run.lane, item);
  }
  ++global_step_;
  quiet_steps_ = found_.empty() ? quiet_steps_ + 1 : 0;
  // The lanes of a rank's slices repeat within `lanes` steps. If that many steps needed no new
  // segment, none will until one of the current segments runs out, so skip to that step.
  if (quiet_steps_ > schedule.lanes && !latest_.empty()) {
    const auto first_out = std::ranges::min_element(
        latest_, {}, [](const auto& entry) { return entry.second.last_global_step; });
    global_step_ = std::max(global_step_, first_out->second.last_global_step);
    quiet_steps_ = 0;
  }
}

void SegmentWalk::add(int64_t lane, int64_t first_item) {
  const Schedule& schedule = sequence_.schedule();
  const int64_t lane_rows = even_part(schedule.rows, schedule.lanes, lane).size();
  const Range items{first_item, std::min(lane_rows, first_item + segment_rows_)};
  const int64_t last_position = ((items.end - 1) * schedule.lanes) + lane;
  const int64_t last_step = std::min(schedule.step_of(last_position), schedule.steps() - 1);
  const Segment segment{
      .epoch = sequence_.epoch_of(global_step_),
      .run = {lane, items},
      .first_global_step = global_step_,
      .last_global_step = global_step_ - sequence_.step_of(global_step_) + last_step};
  latest_[lane] = segment;
  found_.push_back(segment);
}

}  // namespace headrace::order
