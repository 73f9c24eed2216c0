#include <nlohmann/json.hpp>

#include <algorithm>

#include "core/fail.h"
#include "core/require.h"
#include "predict/dispatcher.h"
#include "predict/prediction_state.h"
#include "train/cluster/bundle_allocator.h"
#include "train/fit_options.h"

namespace headrace {
namespace {

/// A `limit` leaves out rows too, but the others keep their ids.
bool renumbers(const dataset::OpPtr& op) {
  using dataset::Json;
  if (op->name() == "ReadParquet" || op->name() == "ReadLakeTable")
    return !op->arguments().value(Json::json_pointer("/options/filters"), Json()).empty();
  return op->name() == "Filter" || op->name() == "Split";
}

}  // namespace

Prediction::Prediction(const Dataset& dataset, const PredictOptions& options) {
  const Plan& plan = *dataset.plan();
  if (plan.mixture) {
    fail<ArgumentError>(
        "a mix or a balanced dataset repeats some rows and leaves out others, so its rows cannot "
        "be written once each. Pass its sources, or their concat");
  }
  dataset::require_readable(plan.columns);
  require_at_least("max_errors", options.max_errors, 0);
  if (options.folder.empty()) fail<ArgumentError>("the folder's path is empty");
  state_ = std::make_unique<State>(plan, options);
  state_->renumbered = std::ranges::any_of(plan.logical.ops(), renumbers);
}

Prediction::~Prediction() = default;

void Prediction::check(const FitOptions& options) {
  train::check_options(options);
}

void Prediction::declare_inputs(const ModelInputs& inputs) {
  state_->queue.compare_inputs(inputs);
}

int64_t Prediction::kept_rows() const {
  return state_->queue.kept_rows();
}

bool Prediction::needs_workers() const {
  return state_->queue.useful_workers() > 0;
}

void Prediction::run(const ForkServer& server, const std::string& program,
                     const FitOptions& options, const Tell& tell) {
  check(options);
  state_->failures =
      predict::Dispatcher(state_->queue, server.launcher(), program, options, tell).run();
}

void Prediction::run(const Cluster& cluster, const std::string& program, const Tell& tell) {
  state_->queue.probe_workers();
  const auto launcher = cluster.allocator()->add_run(/*trial=*/false);
  state_->failures =
      predict::Dispatcher(state_->queue, launcher, program, cluster.options(), tell).run();
}

PredictResult Prediction::finish() {
  PredictResult result = state_->queue.finish();
  result.failures = state_->failures;
  result.renumbered = state_->renumbered;
  return result;
}

}  // namespace headrace
