#include "headrace/adapter/cluster.h"

#include <algorithm>
#include <cmath>

#include "headrace/warning.h"
#include "train/cluster/bundle_allocator.h"
#include "train/fit_options.h"

namespace headrace {
namespace {

FitOptions for_cluster(FitOptions options, const std::vector<ClusterNode>& nodes) {
  options.on_cluster = true;
  train::check_options(options);
  if (options.cpus_per_worker) return options;
  std::optional<double> share;
  for (const ClusterNode& node : nodes) {
    if (!options.use_gpu || node.gpus < 1 || node.cpus <= 0) continue;
    const double workers = node.gpus * static_cast<double>(train::workers_per_gpu(options));
    share = std::min(node.cpus / workers, share.value_or(node.cpus));
  }
  if (options.use_gpu && !share) {
    warn("the cluster has no GPU yet, so each worker gets one CPU; pass cpus_per_worker for more");
  }
  // A share below one CPU is rounded down, so that all of a node's workers get theirs. Ray counts
  // in ten-thousandths, and the least share of a GPU can leave a worker under a hundredth.
  const double steps = share < 0.01 ? 10'000 : 100;
  options.cpus_per_worker =
      share < 1.0 && share ? std::floor(*share * steps) / steps : std::floor(share.value_or(1));
  return options;
}

}  // namespace

Cluster::Cluster(const FitOptions& options, const std::vector<ClusterNode>& nodes)
    : allocator_(std::make_shared<BundleAllocator>(for_cluster(options, nodes))) {}

const FitOptions& Cluster::options() const {
  return allocator_->options();
}

Cluster::Orders Cluster::decide(const std::vector<ClusterNode>& nodes) const {
  return allocator_->decide(nodes);
}

void Cluster::placed(int64_t bundle, const std::string& node) const {
  allocator_->placed(bundle, node);
}

void Cluster::ready(int64_t bundle, const NodeLink& link, const std::string& gpu) const {
  allocator_->ready(bundle, link, gpu);
}

void Cluster::lost(int64_t bundle) const {
  allocator_->lost(bundle);
}

void Cluster::refuse(const std::string& node, const std::string& reason) const {
  allocator_->refuse(node, reason);
}

void Cluster::fail(const std::string& reason) const {
  allocator_->fail(reason);
}

}  // namespace headrace
