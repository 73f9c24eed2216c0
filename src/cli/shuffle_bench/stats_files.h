#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "shuffle_bench/csv_file.h"
#include "shuffle_bench/figures.h"
#include "shuffle_bench/settings.h"

namespace headrace::cli {

/// The resources that a trial used, where the flags do not fix them.
struct TrialLabel {
  int64_t trial = 0;
  int64_t num_rows = 0;
  int64_t num_reducers = 0;
};

/// The CSV files of trials, epochs and consumers, less those that the flags leave out.
class StatsFiles {
 public:
  /// Fails now if they cannot be written. `settings` must outlive it.
  explicit StatsFiles(const ShuffleSettings& settings);

  void append(const TrialLabel& label, const TrialFigures& trial);

 private:
  [[nodiscard]] CsvRow start_row(const TrialLabel& label) const;
  [[nodiscard]] CsvRow trial_row(CsvRow row, const TrialFigures& trial) const;
  [[nodiscard]] CsvRow epoch_row(CsvRow row, size_t epoch, const EpochFigures& figures) const;
  [[nodiscard]] CsvRow consumer_row(CsvRow row, size_t epoch, size_t rank,
                                    const ConsumerFigures& figures) const;

  const ShuffleSettings& settings_;
  std::string run_id_;
  std::optional<CsvFile> trials_;
  std::optional<CsvFile> epochs_;
  std::optional<CsvFile> consumers_;
};

}  // namespace headrace::cli
