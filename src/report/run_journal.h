#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "report/summary.h"
#include "train/run/journal.h"

namespace headrace::report {

using Entries = std::vector<train::Journal::Entry>;

/// Returns a field that holds a number, within 0 and 1e18, or else 0.
double number_in(const train::Journal::Entry& entry, const std::string& name);

/// Returns a field of any type as text, or an empty text.
std::string text_in(const train::Journal::Entry& entry, const std::string& name);

Mode mode_in(const train::Journal::Entry& entry);

/// Converts timestamps to seconds of running time, which leave out the gaps between drivers.
class RunClock {
 public:
  /// `opening` is the first event that each driver writes.
  void add(const Entries& entries, std::string_view opening) {
    for (const train::Journal::Entry& entry : entries) {
      moments_[number_in(entry, "time")].opens |= entry.event == opening;
    }
  }

  /// Call this after the last `add`. Returns the whole run's seconds.
  double settle() {
    double seconds = 0;
    std::optional<double> before;
    for (auto& [time, moment] : moments_) {
      if (before && !moment.opens) seconds += time - *before;
      moment.seconds = seconds;
      before = time;
    }
    return seconds;
  }

  double operator()(const train::Journal::Entry& entry) const {
    return moments_.at(number_in(entry, "time")).seconds;
  }

 private:
  struct Moment {
    bool opens = false;
    double seconds = 0;
  };
  std::map<double, Moment> moments_;
};

/// Fills in all but the path and the checkpoints. `clock` must have been given the entries.
RunSummary summarize_run(const Entries& entries, const RunClock& clock);

}  // namespace headrace::report
