#include "storage/remote/retrier.h"

#include <algorithm>

#include "core/fail.h"
#include "headrace/warning.h"

namespace headrace::storage {

Retrier::Retrier(RetryLimits limits) : limits_(limits) {
  limits_.unproven_seconds = std::min(limits.unproven_seconds, limits.proven_seconds);
}

void Retrier::pause(Backoff& backoff, bool proven, const IoError& error, double min_seconds) {
  constexpr double kSilentSeconds = 20;
  constexpr std::string_view kSetting = "; 'retry_timeout' in storage_options sets how long to try";
  const double limit_seconds = proven ? limits_.proven_seconds : limits_.unproven_seconds;
  const double seconds = backoff.seconds();
  if (min_seconds > 0 && seconds + min_seconds > limit_seconds) {
    fail<IoError>("{}. Gave up after {:.1f} s, as it asks for a pause of {:g} s{}", error.what(),
                  seconds, min_seconds, kSetting);
  }
  if (seconds + min_seconds > kSilentSeconds && seconds < limit_seconds && warning_is_due())
    warn(fmt::format("{}. Retrying for up to {:g} s", error.what(), limit_seconds));
  if (backoff.pause(limit_seconds, min_seconds)) return;
  fail<IoError>("{}. Gave up after {:.1f} s{}", error.what(), seconds,
                limit_seconds == limits_.proven_seconds ? kSetting : "");
}

bool Retrier::warning_is_due() {
  constexpr double kPeriodSeconds = 60;
  const double now = age_.seconds();
  double due = next_warning_seconds_;
  return now >= due && next_warning_seconds_.compare_exchange_strong(due, now + kPeriodSeconds);
}

}  // namespace headrace::storage
