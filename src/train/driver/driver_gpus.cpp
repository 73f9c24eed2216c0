#include <algorithm>
#include <cstdlib>
#include <utility>

#include "train/driver/driver.h"
#include "train/fit_options.h"

// Numbers the workers' GPUs, so that `LOCAL_RANK` means what programs expect. See `GpuView`.
namespace headrace::train {

GpuView Driver::gpus_at(int64_t place) const {
  if (!options_.use_gpu) return {};
  if (!allocation_) {
    const auto gpu_of = [this](int64_t at) { return gpu_at(options_, at); };
    if (!trial_) return {.index = gpu_of(place)};
    const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
    return rotated_view(visible == nullptr ? "" : visible, options_.gpus,
                        gpu_of(trial_->first_place), gpu_of(place - trial_->first_place));
  }
  const ResourceBundle& own = allocation_->bundles.at(place);
  std::vector<GpuView> neighbours;
  for (const auto& [id, worker] : workers_) {
    if (bundles_.at(id).agent == own.agent) neighbours.push_back(worker.gpus());
  }
  std::vector<std::string> reserved;
  for (const auto& [other, bundle] : allocation_->bundles) {
    if (bundle.agent == own.agent && !bundle.leaving) reserved.push_back(bundle.gpu);
  }
  return view_beside(std::move(neighbours), own.gpu, reserved);
}

/// A new worker takes the lowest free index. If a node has lost index 0 and gets no new worker, one
/// of its others leaves after a step, so that its successor takes that index.
void Driver::restore_local_rank_zero() {
  if (!options_.use_gpu || coordinator_.state() != JobState::kRunning) return;
  // On a cluster the successor could get a GPU that is shared, and with it the old index again.
  if (allocation_ && workers_per_gpu(options_) > 1) return;
  for (const WorkerId member : coordinator_.group()) {
    const auto settles_it = [&](const auto& worker) {
      return bundles_.at(worker.first).agent == bundles_.at(member).agent &&
             (worker.second.gpus().index == 0 || coordinator_.withdrawn(worker.first));
    };
    if (std::ranges::any_of(workers_, settles_it)) continue;
    notices_.post_line("a worker is restarted, so that its node has a LOCAL_RANK of 0 again");
    coordinator_.withdraw(member);
  }
}

void Driver::check_local_ranks(const std::vector<WorkerId>& group) {
  if (!options_.use_gpu) return;
  const auto tell = [this](const std::string& text) {
    if (warnings_.insert(text).second) notices_.post_line(text);
  };
  std::map<std::string, std::set<int64_t>> indexes_by_node;
  for (const WorkerId member : group) {
    std::set<int64_t>& indexes = indexes_by_node[bundles_.at(member).agent];
    if (!indexes.insert(workers_.at(member).gpus().index).second) {
      tell(
          "workers that share a GPU have the same LOCAL_RANK, which is that GPU's index. To single "
          "out one worker, use ctx.rank");
    }
  }
  if (std::ranges::any_of(indexes_by_node, [](const auto& it) { return !it.second.contains(0); })) {
    tell(
        "a node has no LOCAL_RANK of 0 until its new worker joins, since a survivor keeps its "
        "GPU's index. For work that must never be skipped, use ctx.rank");
  }
}

}  // namespace headrace::train
