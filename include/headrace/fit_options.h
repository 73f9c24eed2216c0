#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "headrace/fields.h"
#include "headrace/program_info.h"
#include "headrace/storage_options.h"

namespace headrace {

enum class Mode : uint8_t { kMin, kMax };

/// How gradients are all-reduced.
enum class Backend : uint8_t {
  /// NCCL for GPUs, or Gloo if two workers of a run can get the same GPU. For CPUs, shared memory
  /// within a machine and Gloo between several.
  kAuto,
  kSharedMemory,
  kGloo,
  kNccl,
};

/// How workers are distributed over a cluster's nodes.
enum class PlacementStrategy : uint8_t { kPack, kSpread };
using Packing = PlacementStrategy;

struct FitOptions {
  int64_t min_workers = 1;
  int64_t max_workers = 1;
  std::optional<int64_t> capacity;  ///< Workers allowed at the start. By default as many as fit.

  /// By default the usable CPUs are divided among the workers. On a cluster the default is one CPU
  /// or, with `use_gpu`, a node's CPUs divided among the workers that its GPUs hold.
  std::optional<double> cpus_per_worker;
  bool use_gpu = false;
  int64_t gpus = 0;  ///< The number of GPUs that the workers' framework can see.
  Backend backend = Backend::kAuto;

  /// Workers that are lost together, or raise together, count as one failure.
  int64_t max_failures = 3;
  /// A worker that sends no heartbeat for this long is killed.
  double heartbeat_timeout_seconds = 10;
  /// If no worker has asked for a batch or finished a collective for this long, the workers that
  /// the others wait for are killed. By default the limit is half an hour, and applies only while
  /// some worker is waiting.
  std::optional<double> progress_timeout_seconds;
  /// How long a stop or a shrink waits for the current step to end. A stop then waits as long again
  /// before it kills the workers.
  double grace_seconds = 10;

  /// The run's folder, local or remote. By default a temporary one.
  std::optional<std::string> storage;
  StorageOptions storage_options;
  /// If false, the run starts afresh in a new folder within `storage`, beside what that holds.
  bool resume = true;
  /// A run that has called `attach` writes a checkpoint at least this often.
  double checkpoint_seconds = 600;
  int64_t keep_last = 2;
  int64_t keep_best = 1;  ///< The best checkpoints by `metric` are kept too.
  std::optional<std::string> metric;
  Mode mode = Mode::kMin;
  ProgramInfo program;

  bool private_files =
      true;  ///< Whether local files are for their owner alone, whatever the umask.

  bool tell_reports = false;  ///< Whether each new report also comes as a `Notice`.
  /// Whether standard error is a terminal. By default `isatty` decides.
  std::optional<bool> terminal;

  PlacementStrategy placement = PlacementStrategy::kPack;
  bool on_cluster = false;  ///< Set by `Cluster`: this machine's CPUs and GPUs then limit nothing.

  // New fields go last, so that programs which list the fields in order keep compiling.

  /// The share of a GPU that a worker takes with `use_gpu`, from 0.01 to 1. It decides how many
  /// workers get the same GPU, and does not limit their memory.
  double gpus_per_worker = 1;
  /// If false, checkpoints leave out the parameters that training has not changed, as under LoRA.
  bool save_frozen = true;

  /// The workers of one replica of a sharded model. Workers come and go in groups of this size. By
  /// default, all workers make one replica.
  std::optional<int64_t> shard_size;
  /// With 1, a shard that no other replica has is copied to a neighbour's memory at every step.
  int64_t shard_copies = 1;
  /// The consecutive ranks that get the same rows, as tensor parallelism needs. A loader's own
  /// value counts too, and then holds for all loaders of the run.
  int64_t ranks_per_slice = 1;

  bool tell_start = false;  ///< Whether the run's id comes as a `Notice`, before any report.
  /// With `tell_reports`, a resumed run first passes on the reports that were never confirmed. A
  /// job's caller confirms by `Job::confirm_report`, and a search's by returning from `show`.
  bool confirm_reports = false;
};
HEADRACE_FIELDS(FitOptions, min_workers, max_workers, capacity, cpus_per_worker, use_gpu, gpus,
                backend, max_failures, heartbeat_timeout_seconds, progress_timeout_seconds,
                grace_seconds, storage, storage_options, resume, checkpoint_seconds, keep_last,
                keep_best, metric, mode, program, private_files, tell_reports, terminal, placement,
                on_cluster, gpus_per_worker, save_frozen, shard_size, shard_copies, ranks_per_slice,
                tell_start, confirm_reports)

}  // namespace headrace
