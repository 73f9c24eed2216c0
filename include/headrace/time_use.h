#pragma once

#include <array>
#include <string>
#include <utility>

#include "headrace/fields.h"

namespace headrace {

/// Where a loader's time went, in seconds.
struct TimeUse {
  // These are summed over the loader's threads.
  double read = 0;     ///< Fetching files, and parsing them into rows.
  double decode = 0;   ///< Decoding images, and whatever else runs for each batch.
  double shuffle = 0;  ///< Scattering, placing and gathering rows.

  // These are the training loop's wall-clock time.
  double wait = 0;     ///< The trainer waited for data.
  double trainer = 0;  ///< Between batches: the loader worked ahead, or waited for the trainer.

  TimeUse& operator+=(const TimeUse& other);
  [[nodiscard]] TimeUse operator-(const TimeUse& other) const;

  /// Returns the share of the loop's time that it waited for data, from 0 to 1.
  [[nodiscard]] double wait_share() const;

  /// Whether the wait is over a tenth of the loop's time, and long enough to notice.
  [[nodiscard]] bool data_bound() const { return wait > 0.25 && wait_share() > 0.1; }
};
HEADRACE_FIELDS(TimeUse, read, decode, shuffle, wait, trainer)

/// The parts by name, as Python and the journal know them.
inline constexpr std::array<std::pair<const char*, double TimeUse::*>, 5> kTimeParts = {{
    {"read", &TimeUse::read},
    {"decode", &TimeUse::decode},
    {"shuffle", &TimeUse::shuffle},
    {"wait", &TimeUse::wait},
    {"trainer", &TimeUse::trainer},
}};

/// Describes the times in one sentence, without a full stop.
std::string describe(const TimeUse& time);

}  // namespace headrace
