#include "storage/remote/backoff.h"

#include <unistd.h>

#include <algorithm>

#include "core/random.h"
#include "core/thread/cancellation.h"

namespace headrace::storage {

bool Backoff::pause(double limit_seconds) {
  const double left = limit_seconds - seconds();
  if (left <= 0) return false;
  // Threads and ranks that failed together must not come back together.
  Random random(make_key(gettid(), std::chrono::steady_clock::now().time_since_epoch().count()));
  const double pause = random.uniform(longest_seconds_ / 4, longest_seconds_);
  sleep_cancellably(std::chrono::duration<double>(std::min(pause, left)));
  constexpr double kLongestSeconds = 10;
  longest_seconds_ = std::min(2 * longest_seconds_, kLongestSeconds);
  return true;
}

}  // namespace headrace::storage
