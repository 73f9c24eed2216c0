#pragma once

#include <atomic>
#include <cstdint>

namespace headrace::inline core {

/// Rises whenever any `Progress` of this process is told of work, or of a wait for another's work.
inline std::atomic<int64_t> progress_count = 0;

}  // namespace headrace::inline core
