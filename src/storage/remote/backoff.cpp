#include "storage/remote/backoff.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "core/random.h"
#include "core/thread/cancellation.h"

namespace headrace::storage {

bool Backoff::pause(double limit_seconds, double min_seconds) {
  const double left = limit_seconds - seconds();
  if (left <= 0) return false;
  // Threads and ranks that failed together must not retry together.
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  Random random(make_key(syscall(SYS_gettid), now));
  const double pause = min_seconds + random.uniform(max_pause_seconds_ / 4, max_pause_seconds_);
  sleep_cancellably(std::chrono::duration<double>(std::min(pause, left)));
  constexpr double kMaxPauseSeconds = 10;
  max_pause_seconds_ = std::min(2 * max_pause_seconds_, kMaxPauseSeconds);
  return true;
}

}  // namespace headrace::storage
