#include "train/fit_options.h"

#include <algorithm>
#include <cmath>

#include "core/host.h"
#include "core/require.h"

namespace headrace::train {
namespace {

constexpr int64_t kMaxWorkers = 65536;
constexpr double kMinGpusPerWorker = 0.01;

void require_positive(std::string_view name, std::optional<double> value) {
  if (value && !(*value > 0)) fail<ArgumentError>("{} must be above 0, not {}", name, *value);
}

int64_t fitting_the_cpus(const FitOptions& options) {
  if (!options.cpus_per_worker || options.on_cluster) return kMaxWorkers;
  return static_cast<int64_t>(
      std::min<double>((usable_cpus() / *options.cpus_per_worker) + 1e-6, kMaxWorkers));
}

bool uses_own_gpus(const FitOptions& options) {
  return options.use_gpu && !options.on_cluster;
}

int64_t fitting_the_gpus(const FitOptions& options) {
  return uses_own_gpus(options) ? options.gpus * workers_per_gpu(options) : kMaxWorkers;
}

/// Returns whether two workers of one run can get the same GPU, which NCCL does not allow. On this
/// machine `gpu_at` spreads them as far as the GPUs go. On a cluster, Ray chooses the GPUs.
bool ranks_can_share_a_gpu(const FitOptions& options) {
  if (!options.use_gpu || workers_per_gpu(options) == 1) return false;
  return max_workers_of(options) > (options.on_cluster ? 1 : options.gpus);
}

void check_gpus(const FitOptions& options) {
  if (std::isnan(options.gpus_per_worker) || options.gpus_per_worker < kMinGpusPerWorker ||
      options.gpus_per_worker > 1) {
    fail<ArgumentError>(
        "gpus_per_worker must be from {} to 1, not {}. A worker uses one GPU or a share of one: "
        "for more GPUs ask for more workers, and for none leave this option out",
        kMinGpusPerWorker, options.gpus_per_worker);
  }
  if (uses_own_gpus(options) && options.gpus == 0) {
    fail<ArgumentError>(
        "use_gpu needs a GPU, but none is found. Check the driver, CUDA_VISIBLE_DEVICES and that "
        "PyTorch is built with CUDA, or leave out use_gpu and gpus_per_worker");
  }
  if (options.min_workers > fitting_the_gpus(options)) {
    fail<ArgumentError>(
        "{} workers need {} each, but there are {}; ask for fewer workers, or lower "
        "gpus_per_worker",
        options.min_workers, gpu_share_in_words(options), options.gpus);
  }
  if (options.backend == Backend::kNccl && ranks_can_share_a_gpu(options)) {
    fail<ArgumentError>(
        "with gpus_per_worker={:g}, two workers of a run can get the same GPU, which NCCL does not "
        "allow; leave backend out to use Gloo, or give each worker a whole GPU",
        options.gpus_per_worker);
  }
}

void check_devices(const FitOptions& options) {
  check_gpus(options);
  if (options.backend == (options.use_gpu ? Backend::kSharedMemory : Backend::kNccl)) {
    fail<ArgumentError>("this backend cannot carry the gradients of {}; leave backend out",
                        options.use_gpu ? "GPUs" : "CPUs");
  }
  if (options.min_workers > fitting_the_cpus(options)) {
    fail<ArgumentError>(
        "{} workers with cpus_per_worker={:g} can never fit the {} usable CPUs; lower either, or "
        "leave cpus_per_worker out to share the CPUs",
        options.min_workers, *options.cpus_per_worker, usable_cpus());
  }
}

void check_sharding(const FitOptions& options) {
  require_at_least("shard_size", options.shard_size.value_or(1), 1);
  require_at_least("ranks_per_slice", options.ranks_per_slice, 1);
  if (options.shard_copies != 0 && options.shard_copies != 1) {
    fail<ArgumentError>("shard_copies must be 0 or 1, not {}. For more copies, use shard_size",
                        options.shard_copies);
  }
  if (const auto obstacle = obstacle_to_units(options)) throw ArgumentError(*obstacle);
}

}  // namespace

int64_t workers_in_unit(const FitOptions& options) {
  return options.shard_size.value_or(options.ranks_per_slice);
}

std::optional<std::string> obstacle_to_units(const FitOptions& options) {
  const int64_t unit = workers_in_unit(options);
  if (unit % options.ranks_per_slice != 0) {
    return fmt::format("shard_size={} must be a multiple of ranks_per_slice={}", unit,
                       options.ranks_per_slice);
  }
  if (unit == 1 || options.max_workers / unit * unit >= options.min_workers) return std::nullopt;
  return fmt::format(
      "with {}={}, workers come in groups of {}, so workers must allow a multiple of that",
      options.shard_size ? "shard_size" : "ranks_per_slice", unit, unit);
}

void check_options(const FitOptions& options) {
  require_at_least("workers", options.min_workers, 1);
  if (options.max_workers < options.min_workers || options.max_workers > kMaxWorkers) {
    fail<ArgumentError>("workers=({}, {}) must be (min, max), and at most {}", options.min_workers,
                        options.max_workers, kMaxWorkers);
  }
  require_at_least("capacity", options.capacity.value_or(0), 0);
  require_at_least("max_failures", options.max_failures, 0);
  require_at_least("keep_last", options.keep_last, 1);
  require_at_least("keep_best", options.keep_best, 0);
  require_positive("cpus_per_worker", options.cpus_per_worker);
  require_positive("heartbeat_timeout", options.heartbeat_timeout_seconds);
  require_positive("progress_timeout", options.progress_timeout_seconds);
  require_positive("grace_period", options.grace_seconds);
  require_positive("checkpoint_interval", options.checkpoint_seconds);
  check_sharding(options);
  check_devices(options);
  const int64_t unit = workers_in_unit(options);
  if (max_workers_of(options) / unit * unit < options.min_workers) {
    fail<ArgumentError>("workers come in groups of {}, and this machine fits only {} of them", unit,
                        workers_that_fit(options));
  }
}

int64_t workers_that_fit(const FitOptions& options) {
  return std::min(fitting_the_cpus(options), fitting_the_gpus(options));
}

int64_t max_workers_of(const FitOptions& options) {
  return std::min(options.max_workers, workers_that_fit(options));
}

int64_t threads_per_worker(const FitOptions& options, int64_t world_size) {
  const double share =
      options.cpus_per_worker.value_or(usable_cpus() / static_cast<double>(world_size));
  return std::max<int64_t>(static_cast<int64_t>(share), 1);
}

int64_t workers_per_gpu(const FitOptions& options) {
  return static_cast<int64_t>((1 / options.gpus_per_worker) + 1e-6);
}

std::string gpu_share_in_words(const FitOptions& options) {
  return options.gpus_per_worker < 1 ? fmt::format("{:g} of a GPU", options.gpus_per_worker)
                                     : "a GPU";
}

int64_t gpu_at(const FitOptions& options, int64_t place) {
  // The places take the GPUs in turn, so no GPU is idle while another is shared, and a run's
  // consecutive places get different ones.
  return place % options.gpus;
}

Backend backend_of(const FitOptions& options) {
  if (options.backend != Backend::kAuto) return options.backend;
  if (ranks_can_share_a_gpu(options)) return Backend::kGloo;
  return options.use_gpu ? Backend::kNccl : Backend::kSharedMemory;
}

}  // namespace headrace::train
