#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "headrace/cursor.h"

// The places of a mix's sources, which follow from the cursor's epoch and position.
namespace headrace::order {

/// A mix has fewer turns than this, over all its epochs.
inline constexpr int64_t kMaxTurns = int64_t{1} << 61;

/// A source's weight is below this.
inline constexpr int64_t kMaxWeight = int64_t{1} << 40;

/// Returns the turn at which the cursor stands. Throws CursorError if there are not so many.
int64_t turn_of(const Cursor& cursor);

/// Returns how many rows each source has given, in all its passes.
std::vector<int64_t> rows_taken(const Cursor& cursor);

/// The inverse: makes the sources go on from there, at the cursor's epoch and position.
void set_rows_taken(Cursor& cursor, std::span<const int64_t> taken);

/// Call it after moving a cursor back. If the mix could not have been there with the places that it
/// took over from another one, it forgets those.
void forget_unreachable_places(Cursor& cursor);

}  // namespace headrace::order
