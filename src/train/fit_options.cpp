#include "train/fit_options.h"

#include <algorithm>
#include <cmath>

#include "core/host.h"
#include "core/require.h"

namespace headrace::train {
namespace {

constexpr int64_t kMaxWorkers = 65536;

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

void check_devices(const FitOptions& options) {
  if (uses_own_gpus(options) && options.gpus == 0) {
    fail<ArgumentError>(
        "use_gpu needs a GPU, but none is found. Check the driver, CUDA_VISIBLE_DEVICES and that "
        "PyTorch is built with CUDA, or leave use_gpu out");
  }
  if (uses_own_gpus(options) && options.min_workers > options.gpus) {
    fail<ArgumentError>("{} workers need a GPU each, but there are {}; ask for fewer workers",
                        options.min_workers, options.gpus);
  }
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

}  // namespace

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
  check_devices(options);
}

int64_t workers_that_fit(const FitOptions& options) {
  return std::min(fitting_the_cpus(options), uses_own_gpus(options) ? options.gpus : kMaxWorkers);
}

int64_t max_workers_of(const FitOptions& options) {
  return std::min(options.max_workers, workers_that_fit(options));
}

int64_t threads_per_worker(const FitOptions& options, int64_t world_size) {
  const double share =
      options.cpus_per_worker.value_or(usable_cpus() / static_cast<double>(world_size));
  return std::max<int64_t>(static_cast<int64_t>(share), 1);
}

Backend backend_of(const FitOptions& options) {
  if (options.backend != Backend::kAuto) return options.backend;
  return options.use_gpu ? Backend::kNccl : Backend::kSharedMemory;
}

}  // namespace headrace::train
