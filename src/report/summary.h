#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "headrace/time_use.h"
#include "report/chart.h"
#include "train/driver/trial_options.h"
#include "train/run/run_folder.h"

/// What a folder's journals tell. Times are seconds from the start, without those between drivers.
namespace headrace::report {

/// A stretch in which one group of workers trained.
struct Shift {
  double begin = 0;
  double end = 0;
  int64_t workers = 0;
};

struct Incident {
  enum class Kind : uint8_t { kFailure, kResize, kOther };
  double time = 0;
  Kind kind = Kind::kOther;
  std::string text;
};

struct RunStory {
  std::string state = "unfinished";
  int64_t steps = 0;
  History history;
  std::vector<Sample> rows_per_second;
  std::vector<Sample> wait_percent;
  std::vector<Shift> shifts;
  std::vector<Incident> incidents;
  TimeUse time;
  std::string advice;
};

struct TrialStory {
  int64_t index = 0;
  Metrics config;  ///< The latest, if it has inherited some.
  std::string state = "unfinished";
  std::string error;
  std::optional<double> score;
  RunStory run;
};

struct SearchStory {
  std::string metric;
  bool maximises = false;
  std::vector<TrialStory> trials;  ///< The best first.
};

struct Story {
  std::string path;
  double seconds = 0;
  std::vector<std::string> warnings;
  RunStory run;  ///< Empty for a search.
  std::optional<SearchStory> search;
};

/// Takes no lock, and writes nothing. Facts that are missing or of the wrong type are passed over.
Story read_story(const RunFolder& folder, const StorageOptions& storage);

}  // namespace headrace::report
