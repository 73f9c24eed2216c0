#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "headrace/generate.h"

namespace headrace::cli {

/// The flags of `headrace bench shuffle`. An empty path means that the flag was not given.
struct ShuffleSettings {
  static constexpr int64_t kDefaultTrials = 3;

  std::string output;

  std::string data_dir;
  SyntheticTable table;
  bool num_rows_given = false;
  bool clear_old_data = false;
  bool use_old_data = false;

  std::optional<int64_t> num_reducers;
  int64_t num_trainers = 4;
  int64_t num_epochs = 4;
  int64_t max_concurrent_epochs = 2;
  int64_t batch_size = 250'000;
  std::optional<int64_t> num_trials;
  std::optional<double> trials_timeout;  ///< In seconds.
  std::string memory = "2GiB";
  std::string scratch;

  bool cluster = false;
  std::string address = "ray";
  std::optional<std::string> storage;

  std::string stats_dir = "shuffle-stats";
  double sample_period_seconds = 0.1;
  bool no_stats = false;
  bool no_epoch_stats = false;
  bool no_consumer_stats = false;
  bool overwrite_stats = false;
  bool unique_stats = false;

  /// Throws ArgumentError, naming the flags.
  void check() const;

  [[nodiscard]] int64_t memory_bytes() const;
};

}  // namespace headrace::cli
