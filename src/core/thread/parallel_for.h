#pragma once

#include <cstdint>
#include <functional>

namespace headrace::inline core {

/// Calls `body(index, worker)` for each index below `count`, on up to `threads` threads. Calls
/// start in the order of their indices, and `worker` is the thread's number. The first exception,
/// or the caller's cancellation, stops the other calls and is thrown once they have ended.
void parallel_for(int64_t count, int threads, const std::function<void(int64_t, int)>& body);

}  // namespace headrace::inline core
