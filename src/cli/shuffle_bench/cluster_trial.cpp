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

/// `fact` is its kind, its epoch, and what `shuffle_trials.py` says of that kind.
void note_fact(const nlohmann::json& fact, TrialFigures& figures) {
  EpochFigures& epoch = figures.epochs.at(fact.at(1));
  if (fact[0] == "epoch") {
    epoch.seconds = fact.at(2);
  } else if (fact[0] == "task") {
    epoch.work.add(static_cast<Stage>(fact.at(2)), fact.at(3));
  } else if (fact[0] == "sample") {
    epoch.work.memory_bytes.add(fact.at(2).get<double>());
    epoch.work.scratch_bytes.add(fact.at(3).get<double>());
  } else {
    epoch.consumers.at(fact.at(2)).add_block({fact.at(3), fact.at(4)}, fact.at(5), fact.at(6));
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
    const auto fact = nlohmann::json::parse(*line);
    if (fact.is_string()) failure = fact;
    if (!fact.is_string()) note_fact(fact, figures);
  }
  if (failure) throw Error(*failure);
  for (int64_t epoch = 0; epoch < *options.epochs; ++epoch) figures.end_epoch(epoch, expected);
  figures.add_up();
  return figures;
}

}  // namespace headrace::cli
