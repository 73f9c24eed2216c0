#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "headrace/time_use.h"
#include "report/chart.h"
#include "train/driver/trial_options.h"
#include "train/run/run_folder.h"

/// What the report shows of a folder's journals. Times are seconds from the start, without the gaps
/// between drivers.
namespace headrace::report {

/// The time during which one group of workers trained.
struct GroupInterval {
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

struct RunSummary {
  std::string state = "unfinished";
  int64_t steps = 0;
  train::History history;
  std::vector<Sample> rows_per_second;
  std::vector<Sample> wait_percent;
  std::vector<GroupInterval> intervals;
  std::vector<Incident> incidents;
  TimeUse time;
  std::string advice;
};

struct TrialSummary {
  int64_t index = 0;
  Metrics config;  ///< The latest settings, which population-based training may have changed.
  std::string state = "unfinished";
  std::string error;
  std::optional<double> score;
  RunSummary run;
};

struct SearchSummary {
  std::string metric;
  bool maximises = false;
  std::vector<TrialSummary> trials;  ///< The best first.
};

struct Summary {
  std::string path;
  double seconds = 0;
  std::vector<std::string> warnings;
  RunSummary run;  ///< Empty for a search.
  std::optional<SearchSummary> search;
};

/// Takes no lock, and writes nothing. Fields that are missing or of the wrong type are ignored.
Summary read_summary(const train::RunFolder& given, const StorageOptions& storage);

}  // namespace headrace::report
