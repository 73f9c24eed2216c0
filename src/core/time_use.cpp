#include "headrace/time_use.h"

#include <fmt/format.h>

namespace headrace {

TimeUse& TimeUse::operator+=(const TimeUse& other) {
  for (const auto& [name, part] : kTimeParts) this->*part += other.*part;
  return *this;
}

TimeUse TimeUse::operator-(const TimeUse& other) const {
  TimeUse rest = *this;
  for (const auto& [name, part] : kTimeParts) rest.*part -= other.*part;
  return rest;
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
