#include "train/run/full_disk.h"

#include <utility>

#include "core/fail.h"
#include "headrace/warning.h"
#include "storage/local/file_descriptor.h"
#include "storage/remote/backoff.h"

namespace headrace::train {

void FullDiskRetrier::run(const std::function<void()>& write) {
  constexpr double kSilentSeconds = 5;
  storage::Backoff backoff;
  bool warned = false;
  while (true) {
    try {
      write();
      gave_up_ = false;
      return;
    } catch (const storage::NoSpaceError& error) {
      const double seconds = backoff.seconds();
      if (seconds > kSilentSeconds && seconds < limit_seconds_ && !std::exchange(warned, true)) {
        warn(fmt::format("{}. Make room on that disk; retrying for up to {:g} s", error.what(),
                         limit_seconds_));
      }
      if (!gave_up_ && backoff.pause(limit_seconds_)) continue;
      gave_up_ = true;
      fail<storage::NoSpaceError>(
          "{}. Gave up after {:g} s; 'retry_timeout' in storage_options sets how long to try. "
          "What was stored is intact: make room, and pass the same storage to resume",
          error.what(), limit_seconds_);
    }
  }
}

}  // namespace headrace::train
