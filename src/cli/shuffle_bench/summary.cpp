#include "shuffle_bench/summary.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "headrace/byte_size.h"

namespace headrace::cli {
namespace {

std::string line_of(std::string_view name, const Spread& spread, int decimals) {
  return fmt::format("  {:<22}{:>14.{}f}{:>14.{}f}\n", name, spread.mean(), decimals,
                     spread.deviation(), decimals);
}

int64_t peak_of(const Spread& bytes) {
  return static_cast<int64_t>(bytes.max());
}

}  // namespace

void Summary::add(const TrialFigures& trial, const ShuffleSettings& settings) {
  const double batch_rate = trial.rows_per_second() / static_cast<double>(settings.batch_size);
  seconds.add(trial.seconds);
  rows_per_second.add(trial.rows_per_second());
  batches_per_second.add(batch_rate);
  batches_per_second_per_trainer.add(batch_rate / static_cast<double>(settings.num_trainers));
  work.add(trial.work);
}

std::string Summary::to_text() const {
  const std::string title = fmt::format("Over {} trial{}", trials(), trials() == 1 ? "" : "s");
  return fmt::format("{:<24}{:>14}{:>14}\n", title, "mean", "deviation") +
         line_of("seconds", seconds, 3) + line_of("rows/s", rows_per_second, 0) +
         line_of("batches/s", batches_per_second, 2) +
         line_of("batches/s per trainer", batches_per_second_per_trainer, 2) +
         fmt::format("Peak store memory {}, peak scratch {}\n",
                     format_bytes(peak_of(work.memory_bytes)),
                     format_bytes(peak_of(work.scratch_bytes)));
}

std::string Summary::to_json(const ShuffleSettings& settings,
                             const std::optional<std::string>& error) const {
  nlohmann::ordered_json json;
  json["success"] = !error;
  if (error) json["error"] = *error;
  json["num_trials"] = trials();
  if (trials() > 0) {
    json["num_rows"] = num_rows;
    json["num_reducers"] = num_reducers;
    json["num_trainers"] = settings.num_trainers;
    json["num_epochs"] = settings.num_epochs;
    for (const auto& [name, spread] :
         {std::pair{"seconds", seconds},
          {"rows_per_second", rows_per_second},
          {"batches_per_second", batches_per_second},
          {"batches_per_second_per_trainer", batches_per_second_per_trainer}}) {
      json[fmt::format("{}_mean", name)] = spread.mean();
      json[fmt::format("{}_sd", name)] = spread.deviation();
    }
    json["store_memory_bytes_peak"] = peak_of(work.memory_bytes);
    json["scratch_bytes_peak"] = peak_of(work.scratch_bytes);
  }
  // An error may quote a path that is not UTF-8.
  return json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + '\n';
}

}  // namespace headrace::cli
