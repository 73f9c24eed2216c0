#pragma once

#include <optional>
#include <string>

#include "headrace/cursor.h"

namespace headrace::loader {

/// Returns the cursor `own` at the place of `saved`. `content` and `lengths` are the hashes that
/// `saved` must have, and `global_batch_size` is set if the user has fixed it. Throws CursorError
/// if `saved` is for other data or another order.
Cursor take_over(const Cursor& saved, Cursor own, const std::string& content,
                 const std::string& lengths, std::optional<int64_t> global_batch_size);

}  // namespace headrace::loader
