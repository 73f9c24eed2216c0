#include "shuffle_bench/settings.h"

#include <fmt/format.h>

#include <cmath>
#include <string_view>

#include "headrace/byte_size.h"
#include "headrace/error.h"

namespace headrace::cli {
namespace {

void check_count(std::string_view flag, int64_t count, std::optional<int64_t> max = {}) {
  if (count < 1) throw ArgumentError(fmt::format("{} must be at least 1", flag));
  if (count > max.value_or(count)) {
    throw ArgumentError(fmt::format("{} must be at most {}, not {}", flag, *max, count));
  }
}

void check_seconds(std::string_view flag, double seconds) {
  if (!std::isfinite(seconds) || seconds <= 0) {
    throw ArgumentError(fmt::format("{} must be above 0 seconds, not {}", flag, seconds));
  }
}

void check_local(std::string_view flag, const std::string& path) {
  if (path.find("://") != std::string::npos) {
    throw ArgumentError(fmt::format("{} must be a local folder", flag));
  }
}

}  // namespace

void ShuffleSettings::check() const {
  if (clear_old_data && use_old_data) {
    throw ArgumentError("--clear-old-data and --use-old-data exclude each other");
  }
  if (use_old_data && data_dir.empty()) {
    throw ArgumentError("--use-old-data needs the table's folder as --data-dir");
  }
  if (num_trials && trials_timeout) {
    throw ArgumentError("--num-trials and --trials-timeout exclude each other");
  }
  check_count("--num-reducers", num_reducers.value_or(1));
  check_count("--num-trainers", num_trainers, 1024);
  check_count("--num-epochs", num_epochs, 100'000);
  check_count("--max-concurrent-epochs", max_concurrent_epochs);
  check_count("--batch-size", batch_size);
  check_count("--num-trials", num_trials.value_or(1));
  check_seconds("--trials-timeout", trials_timeout.value_or(1));
  check_seconds("--utilization-sample-period", sample_period_seconds);
  check_local("--scratch", scratch);
  check_local("--stats-dir", stats_dir);
  if (memory_bytes() < num_trainers) throw ArgumentError("--memory is too small; try 1GiB");
}

int64_t ShuffleSettings::memory_bytes() const {
  try {
    return parse_bytes(memory);
  } catch (const ArgumentError& error) {
    throw ArgumentError(fmt::format("--memory: {}", error.what()));
  }
}

}  // namespace headrace::cli
