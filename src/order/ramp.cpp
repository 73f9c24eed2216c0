#include "order/ramp.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace headrace::order {
namespace {

__int128_t epoch_start(const Cursor& cursor) {
  return (__int128_t{cursor.epoch} * cursor.rows) + cursor.mix.shift;
}

/// Returns the stage after the one that holds at `position`.
auto stage_after(std::span<const RampStage> ramp, __int128_t position) {
  return std::ranges::partition_point(
      ramp.subspan(1), [&](const RampStage& stage) { return stage.position <= position; });
}

}  // namespace

int64_t ramp_batch_size(std::span<const RampStage> ramp, const Cursor& cursor) {
  return std::prev(stage_after(ramp, epoch_start(cursor) + cursor.position))->global_batch_size;
}

std::vector<RampStage> ramp_of_epoch(std::span<const RampStage> ramp, const Cursor& cursor) {
  const __int128_t start = epoch_start(cursor);
  std::vector<RampStage> stages;
  for (int64_t position = 0; stages.empty() || position < cursor.rows;) {
    const auto next = stage_after(ramp, start + position);
    const int64_t rows = std::prev(next)->global_batch_size;
    stages.push_back({position, rows});
    if (next == ramp.end()) break;
    position += round_up(static_cast<int64_t>(next->position - start) - position, rows);
  }
  return stages;
}

}  // namespace headrace::order
