#include "shuffle_bench/stats_files.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <ctime>
#include <random>
#include <utility>
#include <vector>

namespace headrace::cli {
namespace {

std::string new_run_id() {
  const std::time_t now = std::time(nullptr);
  std::tm utc{};
  std::array<char, 32> time{};
  std::strftime(time.data(), time.size(), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &utc));
  return fmt::format("{}-{:08x}", time.data(), std::random_device()());
}

void add_durations(CsvRow& row, std::string_view name, const Spread& seconds) {
  for (const auto& [figure, value] : {std::pair{"mean", seconds.mean()},
                                      {"sd", seconds.deviation()},
                                      {"min", seconds.min()},
                                      {"max", seconds.max()}}) {
    const std::string column = fmt::format("{}_seconds_{}", name, figure);
    seconds.count() > 0 ? row.add_number(column, value) : row.add_blank(column);
  }
}

void add_bytes(CsvRow& row, std::string_view name, const Spread& bytes) {
  for (const auto& [figure, value] : {std::pair{"mean", bytes.mean()}, {"peak", bytes.max()}}) {
    const std::string column = fmt::format("{}_bytes_{}", name, figure);
    bytes.count() > 0 ? row.add_count(column, std::llround(value)) : row.add_blank(column);
  }
}

/// Returns the batches per second.
double add_rates(CsvRow& row, int64_t rows, double seconds, int64_t batch_size) {
  const double rate = static_cast<double>(rows) / seconds;
  const double batch_rate = rate / static_cast<double>(batch_size);
  row.add_count("rows", rows);
  row.add_number("seconds", seconds);
  row.add_number("rows_per_second", rate);
  row.add_number("batches_per_second", batch_rate);
  return batch_rate;
}

void add_delivery(CsvRow& row, const Delivery& delivery) {
  add_durations(row, "consume", delivery.consume);
  add_durations(row, "time_to_consume", delivery.time_to_consume);
}

/// The columns that a trial and an epoch share.
template <typename Figures>
void add_whole(CsvRow& row, const Figures& figures, const ShuffleSettings& settings) {
  const double batch_rate =
      add_rates(row, figures.delivery.keys.rows, figures.seconds, settings.batch_size);
  row.add_number("batches_per_second_per_trainer",
                 batch_rate / static_cast<double>(settings.num_trainers));
  const Work& work = figures.work;
  add_bytes(row, "store_memory", work.memory_bytes);
  add_bytes(row, "scratch", work.scratch_bytes);
  row.add_count("samples", work.memory_bytes.count());
  row.add_count("map_tasks", work.map.count());
  row.add_count("reduce_tasks", work.reduce.count());
  add_durations(row, "read", work.read);
  add_durations(row, "map", work.map);
  add_durations(row, "reduce", work.reduce);
  add_delivery(row, figures.delivery);
}

}  // namespace

StatsFiles::StatsFiles(const ShuffleSettings& settings)
    : settings_(settings), run_id_(new_run_id()) {
  if (settings.no_stats) return;
  const auto open = [&](std::string_view kind, const CsvRow& example) {
    const std::string name =
        fmt::format("{}_stats{}.csv", kind, settings.unique_stats ? "_" + run_id_ : "");
    return CsvFile(std::filesystem::path(settings.stats_dir) / name, example.header(),
                   settings.overwrite_stats);
  };
  const CsvRow start = start_row({});
  trials_ = open("trial", trial_row(start, {}));
  if (!settings.no_epoch_stats) epochs_ = open("epoch", epoch_row(start, 0, {}));
  if (!settings.no_consumer_stats) consumers_ = open("consumer", consumer_row(start, 0, 0, {}));
}

CsvRow StatsFiles::start_row(const TrialLabel& label) const {
  CsvRow row;
  row.add_text("run", run_id_);
  row.add_text("data_dir", settings_.data_dir);
  row.add_count("num_rows", label.num_rows);
  const SyntheticTable& table = settings_.table;
  for (const auto& [name, value] :
       {std::pair{"num_files", static_cast<double>(table.num_files)},
        {"num_row_groups_per_file", static_cast<double>(table.num_row_groups_per_file)},
        {"max_row_group_skew", table.max_row_group_skew}}) {
    settings_.use_old_data ? row.add_blank(name) : row.add_number(name, value);
  }
  row.add_count("num_reducers", label.num_reducers);
  row.add_count("num_trainers", settings_.num_trainers);
  row.add_count("num_epochs", settings_.num_epochs);
  row.add_count("max_concurrent_epochs", settings_.max_concurrent_epochs);
  row.add_count("batch_size", settings_.batch_size);
  row.add_count("memory_bytes", settings_.memory_bytes());
  row.add_count("seed", table.seed);
  row.add_count("trial", label.trial);
  return row;
}

CsvRow StatsFiles::trial_row(CsvRow row, const TrialFigures& trial) const {
  add_whole(row, trial, settings_);
  add_durations(row, "epoch", trial.epoch_seconds);
  return row;
}

CsvRow StatsFiles::epoch_row(CsvRow row, size_t epoch, const EpochFigures& figures) const {
  row.add_count("epoch", epoch);
  add_whole(row, figures, settings_);
  return row;
}

CsvRow StatsFiles::consumer_row(CsvRow row, size_t epoch, size_t rank,
                                const ConsumerFigures& figures) const {
  row.add_count("epoch", epoch);
  row.add_count("trainer", rank);
  add_rates(row, figures.delivery.keys.rows, figures.seconds, settings_.batch_size);
  add_delivery(row, figures.delivery);
  return row;
}

void StatsFiles::append(const TrialLabel& label, const TrialFigures& trial) {
  const CsvRow start = start_row(label);
  if (trials_) trials_->append({trial_row(start, trial)});
  for (size_t epoch = 0; epoch < trial.epochs.size(); ++epoch) {
    const EpochFigures& figures = trial.epochs[epoch];
    if (epochs_) epochs_->append({epoch_row(start, epoch, figures)});
    if (!consumers_) continue;
    std::vector<CsvRow> rows(figures.consumers.size());
    for (size_t rank = 0; rank < rows.size(); ++rank) {
      rows[rank] = consumer_row(start, epoch, rank, figures.consumers[rank]);
    }
    consumers_->append(rows);
  }
}

}  // namespace headrace::cli
