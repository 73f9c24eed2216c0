#pragma once

#include "headrace/dataset.h"
#include "headrace/loader_options.h"
#include "python_layer.h"
#include "shuffle_bench/figures.h"
#include "shuffle_bench/settings.h"

namespace headrace::cli {

/// Runs trials with a worker of a Ray cluster for each rank.
class ClusterTrials {
 public:
  /// Each trial's run gets a folder under `storage`.
  ClusterTrials(const ShuffleSettings& settings, std::string storage);

  /// Does what `run_trial` does, on the cluster.
  TrialFigures run(const Dataset& table, const LoaderOptions& options, const KeyTally& expected);

 private:
  const ShuffleSettings& settings_;
  std::string storage_;
  PythonLayer python_;
};

}  // namespace headrace::cli
