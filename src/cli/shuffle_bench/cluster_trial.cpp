#include "shuffle_bench/cluster_trial.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "headrace/error.h"

namespace headrace::cli {
namespace {

nlohmann::json loader_arguments(const LoaderOptions& options) {
  nlohmann::json arguments = {
      {"batch_size", *options.batch_size}, {"seed", options.seed},
      {"prefetch", *options.prefetch},     {"memory", *options.memory_bytes},
      {"buckets", *options.buckets},       {"epochs_ahead", *options.epochs_ahead},
      {"epochs", *options.epochs}};
  if (options.scratch) arguments["scratch"] = *options.scratch;
  return arguments;
}

/// A record is a list of its kind, its epoch, and the values that `shuffle_trials.py` documents for
/// that kind.
void add_record(const nlohmann::json& record, TrialFigures& figures) {
  EpochFigures& epoch = figures.epochs.at(record.at(1));
  if (record[0] == "epoch") {
    epoch.seconds = record.at(2);
  } else if (record[0] == "task") {
    epoch.work.add(static_cast<Stage>(record.at(2)), record.at(3));
  } else if (record[0] == "sample") {
    epoch.work.memory_bytes.add(record.at(2).get<double>());
    epoch.work.scratch_bytes.add(record.at(3).get<double>());
  } else {
    epoch.consumers.at(record.at(2))
        .add_block({record.at(3), record.at(4)}, record.at(5), record.at(6));
  }
}

}  // namespace

ClusterTrials::ClusterTrials(const ShuffleSettings& settings, std::string storage)
    : settings_(settings),
      storage_(std::move(storage)),
      python_("headrace.cluster.shuffle_trials") {}

TrialFigures ClusterTrials::run(const Dataset& table, const LoaderOptions& options,
                                const KeyTally& expected) {
  const std::string plan = table.serialize();
  const nlohmann::json request = {{"plan_bytes", plan.size()},
                                  {"address", settings_.address},
                                  {"storage", storage_},
                                  {"trainers", *options.world_size},
                                  {"sample_period", settings_.sample_period_seconds},
                                  {"loader", loader_arguments(options)}};
  python_.send(request.dump() + '\n' + plan);
  TrialFigures figures(*options.epochs, *options.world_size);
  std::optional<std::string> failure;
  while (const auto line = python_.receive()) {
    const auto record = nlohmann::json::parse(*line);
    if (record.is_string()) failure = record;
    if (!record.is_string()) add_record(record, figures);
  }
  if (failure) throw Error(*failure);
  for (int64_t epoch = 0; epoch < *options.epochs; ++epoch) figures.end_epoch(epoch, expected);
  figures.add_up();
  return figures;
}

}  // namespace headrace::cli
