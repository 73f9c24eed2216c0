#include "order/segment_walk.h"

#include <algorithm>

namespace headrace::order {

SegmentWalk::SegmentWalk(const StepSequence& course, int64_t segment_rows)
    : course_(course),
      segment_rows_(segment_rows),
      tick_(course.start().step),
      idle_(course.schedule().slice(0).empty()) {}

std::optional<Segment> SegmentWalk::next() {
  while (found_.empty()) {
    if (idle_ || !course_.has(tick_)) return std::nullopt;
    visit_tick();
  }
  const Segment segment = found_.front();
  found_.pop_front();
  return segment;
}

void SegmentWalk::visit_tick() {
  const Schedule& schedule = course_.schedule();
  const int64_t step = course_.step_of(tick_);
  if (step == 0) latest_.clear();
  for (const LaneRun& run : schedule.slice(step)) {
    int64_t item = run.items.begin / segment_rows_ * segment_rows_;
    if (const auto known = latest_.find(run.lane); known != latest_.end()) {
      item = std::max(item, known->second.run.items.end);
    }
    for (; item < run.items.end; item += segment_rows_) add(run.lane, item);
  }
  ++tick_;
  quiet_ticks_ = found_.empty() ? quiet_ticks_ + 1 : 0;
  // The lanes of a rank's slices repeat within `lanes` steps. After that many without news,
  // there is none until one of the segments in hand runs out.
  if (quiet_ticks_ > schedule.lanes && !latest_.empty()) {
    const auto first_out = std::ranges::min_element(
        latest_, {}, [](const auto& entry) { return entry.second.last_tick; });
    tick_ = std::max(tick_, first_out->second.last_tick);
    quiet_ticks_ = 0;
  }
}

void SegmentWalk::add(int64_t lane, int64_t first_item) {
  const Schedule& schedule = course_.schedule();
  const int64_t lane_rows = even_part(schedule.rows, schedule.lanes, lane).size();
  const Range items{first_item, std::min(lane_rows, first_item + segment_rows_)};
  const int64_t last_position = ((items.end - 1) * schedule.lanes) + lane;
  const int64_t last_step =
      std::min(last_position / schedule.global_batch_size, schedule.steps() - 1);
  const Segment segment{.epoch = course_.epoch_of(tick_),
                        .run = {lane, items},
                        .first_tick = tick_,
                        .last_tick = tick_ - course_.step_of(tick_) + last_step};
  latest_[lane] = segment;
  found_.push_back(segment);
}

}  // namespace headrace::order
