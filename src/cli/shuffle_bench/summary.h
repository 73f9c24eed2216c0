#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "shuffle_bench/figures.h"
#include "shuffle_bench/settings.h"

namespace headrace::cli {

/// The main figures, over the trials that have ended.
struct Summary {
  int64_t num_rows = 0;
  int64_t num_reducers = 0;
  Spread seconds;
  Spread rows_per_second;
  Spread batches_per_second;
  Spread batches_per_second_per_trainer;
  Work work;

  void add(const TrialFigures& trial, const ShuffleSettings& settings);

  [[nodiscard]] int64_t trials() const { return seconds.count(); }

  /// At least one trial must have ended.
  [[nodiscard]] std::string to_text() const;

  [[nodiscard]] std::string to_json(const ShuffleSettings& settings,
                                    const std::optional<std::string>& error) const;
};

}  // namespace headrace::cli
