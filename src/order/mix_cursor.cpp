#include "order/mix_cursor.h"

#include <algorithm>
#include <numeric>

#include "core/fail.h"
#include "order/mix_pattern.h"

namespace headrace::order {

int64_t turn_of(const Cursor& cursor) {
  if (cursor.epoch >= kMaxTurns / cursor.rows)
    fail<CursorError>("a mix of {} rows has no epoch {}", cursor.rows, cursor.epoch);
  return (cursor.epoch * cursor.rows) + cursor.position + cursor.mix.shift;
}

std::vector<int64_t> rows_taken(const Cursor& cursor) {
  std::vector<int64_t> taken = MixPattern(cursor.mix, cursor.order.seed).counts(turn_of(cursor));
  for (size_t i = 0; i < taken.size(); ++i) taken[i] += cursor.mix.sources[i].offset;
  return taken;
}

void set_rows_taken(Cursor& cursor, std::span<const int64_t> taken) {
  cursor.mix.shift += std::accumulate(taken.begin(), taken.end(), int64_t{0}) - turn_of(cursor);
  const std::vector<int64_t> now = rows_taken(cursor);
  for (size_t i = 0; i < taken.size(); ++i) cursor.mix.sources[i].offset += taken[i] - now[i];
}

void forget_unreachable_places(Cursor& cursor) {
  std::vector<MixedSource>& sources = cursor.mix.sources;
  if (sources.empty()) return;
  const bool unmoved = std::ranges::count(sources, 0, &MixedSource::offset) == std::ssize(sources);
  if (turn_of(cursor) >= 0 && (unmoved || std::ranges::min(rows_taken(cursor)) >= 0)) return;
  cursor.mix.shift = 0;
  for (MixedSource& source : sources) source.offset = 0;
}

}  // namespace headrace::order
