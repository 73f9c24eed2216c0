#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "headrace/storage_options.h"

namespace headrace {

enum class Mode : uint8_t { kMin, kMax };

/// What carries gradients.
enum class Backend : uint8_t {
  kAuto,  ///< NCCL for GPUs, else shared memory within a machine and Gloo between several.
  kSharedMemory,
  kGloo,
  kNccl,
};

/// Where a cluster's workers go.
enum class PlacementStrategy : uint8_t { kPack, kSpread };
using Packing = PlacementStrategy;

struct FitOptions {
  int64_t min_workers = 1;
  int64_t max_workers = 1;
  std::optional<int64_t> capacity;  ///< Workers allowed at the start. By default as many as fit.

  /// By default the usable CPUs are divided among the workers, however many those are. On a cluster
  /// it is one, or a GPU's share of its node.
  std::optional<double> cpus_per_worker;
  bool use_gpu = false;
  int64_t gpus = 0;  ///< The devices that workers can see, as their framework counts them.
  Backend backend = Backend::kAuto;

  /// Workers that are lost together, or raise together, count as one failure.
  int64_t max_failures = 3;
  /// A worker whose process is silent for so long is killed.
  double heartbeat_timeout_seconds = 10;
  /// When no worker has asked for a batch or finished a collective for so long, those that the
  /// others wait for are killed. By default half an hour, and only while some worker waits.
  std::optional<double> progress_timeout_seconds;
  /// How long a stop or a shrink waits for a step's edge, and then as long again for the workers.
  double grace_seconds = 10;

  /// The run's folder, local or on S3. By default a temporary one.
  std::optional<std::string> storage;
  StorageOptions storage_options;
  double checkpoint_seconds = 600;  ///< The longest that an attached run goes without one.
  int64_t keep_last = 2;
  int64_t keep_best = 1;  ///< Also kept, by `metric`.
  std::optional<std::string> metric;
  Mode mode = Mode::kMin;

  bool private_files =
      true;  ///< Whether local files are for their owner alone, whatever the umask.

  bool tell_reports = false;     ///< Whether each new report also comes as a `Notice`.
  std::optional<bool> terminal;  ///< Whether one shows error output. By default as `isatty` says.

  PlacementStrategy placement = PlacementStrategy::kPack;
  bool on_cluster = false;  ///< Set by `Cluster`: this machine's CPUs and GPUs then limit nothing.
};

}  // namespace headrace
