#include "order/schedule.h"

#include <algorithm>

namespace headrace::order {

Range Schedule::positions(int64_t step) const {
  const int64_t begin = (step * global_batch_size) - lead;
  return {std::max<int64_t>(begin, 0), begin + std::min(global_batch_size, rows - begin)};
}

std::vector<LaneRun> Schedule::slice(int64_t step) const {
  const Range range = positions(step);
  const Range part = even_part(range.size(), slices(), slice_index());
  std::vector<LaneRun> runs;
  int64_t before = 0;  // This counts the step's rows in earlier lanes.
  for (int64_t lane = 0; lane < lanes && before < part.end; ++lane) {
    const int64_t first = divide_up(range.begin - lane, lanes);
    const int64_t count = divide_up(range.end - lane, lanes) - first;
    const int64_t skip = std::max<int64_t>(part.begin - before, 0);
    const int64_t stop = std::min(part.end - before, count);
    if (skip < stop) runs.push_back({lane, {first + skip, first + stop}});
    before += count;
  }
  return runs;
}

Range Schedule::touched_lanes() const {
  // In a step some lanes have one row more than the others. That pattern repeats within `lanes`
  // steps.
  Range touched{lanes, 0};
  const int64_t whole_steps = std::clamp<int64_t>(rows / global_batch_size, 1, 256);
  for (int64_t step = 0; step < std::min(lanes, whole_steps); ++step) {
    for (const LaneRun& run : slice(lead > 0 ? step + 1 : step)) {
      touched = {std::min(touched.begin, run.lane), std::max(touched.end, run.lane + 1)};
    }
  }
  return touched.size() > 0 ? touched : Range{0, 1};
}

double Schedule::read_amplification() const {
  // Slices are alike, so a sample spread over them is enough.
  const int64_t samples = std::min<int64_t>(slices(), 16);
  int64_t touched = 0;
  Schedule other = *this;
  for (int64_t sample = 0; sample < samples; ++sample) {
    other.rank = sample * slices() / samples * ranks_per_slice;
    touched += other.touched_lanes().size();
  }
  return static_cast<double>(touched * slices()) / static_cast<double>(samples * lanes);
}

}  // namespace headrace::order
