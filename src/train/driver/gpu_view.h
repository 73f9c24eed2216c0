#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::train {

/// How a worker sees the GPUs of its node. It cannot change, since CUDA reads it only once.
///
/// Programs take `LOCAL_RANK` both for their GPU's index and, if it is 0, for the sign that they
/// act for the node. So a run's GPUs on a node get the lowest indexes, whichever GPUs they are.
struct GpuView {
  std::string own;      ///< The worker's GPU, as CUDA_VISIBLE_DEVICES names it.
  int64_t index = 0;    ///< The place of `own` in `visible`. It is the worker's `LOCAL_RANK`.
  std::string visible;  ///< The value of CUDA_VISIBLE_DEVICES.
};

/// Returns the view of the worker with `index`, in a run on the driver's machine that begins at GPU
/// `first` of `gpus`. `visible` is the driver's own CUDA_VISIBLE_DEVICES, or empty.
GpuView rotated_view(std::string_view visible, int64_t gpus, int64_t first, int64_t index);

/// Returns the view of a new worker on a cluster. `neighbours` are the run's other workers on its
/// node, and `reserved` all of the run's GPUs there. The worker sees those too, as frameworks
/// expect a GPU for each local rank.
GpuView view_beside(std::vector<GpuView> neighbours, const std::string& own,
                    std::span<const std::string> reserved);

}  // namespace headrace::train
