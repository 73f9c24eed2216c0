#include "headrace/time_use.h"

#include <fmt/format.h>

namespace headrace {

TimeUse& TimeUse::operator+=(const TimeUse& other) {
  return *this = {read + other.read, decode + other.decode, shuffle + other.shuffle,
                  wait + other.wait, trainer + other.trainer};
}

TimeUse TimeUse::operator-(const TimeUse& other) const {
  return {read - other.read, decode - other.decode, shuffle - other.shuffle, wait - other.wait,
          trainer - other.trainer};
}

double TimeUse::wait_share() const {
  return wait > 0 ? wait / (wait + trainer) : 0;
}

std::string describe(const TimeUse& time) {
  return fmt::format(
      "the trainer worked {:.2f} s and waited {:.2f} s ({:.0f}%) for data; loader threads spent "
      "{:.2f} s reading, {:.2f} s decoding and {:.2f} s shuffling",
      time.trainer, time.wait, 100 * time.wait_share(), time.read, time.decode, time.shuffle);
}

}  // namespace headrace
