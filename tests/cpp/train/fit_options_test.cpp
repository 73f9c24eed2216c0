#include "train/fit_options.h"

#include <gtest/gtest.h>

#include <set>

#include "headrace/adapter/cluster.h"

namespace headrace::train {
namespace {

FitOptions on_gpus(int64_t gpus, double share, int64_t workers) {
  return {.min_workers = workers,
          .max_workers = workers,
          .use_gpu = true,
          .gpus = gpus,
          .gpus_per_worker = share};
}

TEST(SharedGpuTest, AWorkersShareNeverSpansTwoGpus) {
  for (const auto& [share, each] :
       {std::pair(1.0, 1), {0.6, 1}, {1.0 / 3, 3}, {0.3, 3}, {0.25, 4}, {0.1, 10}}) {
    EXPECT_EQ(workers_that_fit(on_gpus(4, share, 1)), 4 * each) << share;
  }
}

TEST(SharedGpuTest, TheWorkersOfEachTrialGetDifferentGpusAndNoGpuIsOverfilled) {
  const FitOptions options = on_gpus(3, 0.5, 2);
  EXPECT_EQ(backend_of(options), Backend::kNccl);
  std::multiset<int64_t> taken;
  for (int64_t place = 0; place < workers_that_fit(options); place += 2) {
    EXPECT_NE(gpu_at(options, place), gpu_at(options, place + 1));
    taken.insert({gpu_at(options, place), gpu_at(options, place + 1)});
  }
  EXPECT_EQ(taken, (std::multiset<int64_t>{0, 0, 1, 1, 2, 2}));
}

TEST(SharedGpuTest, RanksThatCanMeetOnOneGpuUseGloo) {
  EXPECT_EQ(backend_of(on_gpus(1, 0.5, 2)), Backend::kGloo);
  const auto on_cluster = [](double share, int64_t workers) {
    return backend_of(Cluster(on_gpus(0, share, workers), {{"a", 8, 8}}).options());
  };
  EXPECT_EQ(on_cluster(0.5, 2), Backend::kGloo);
  EXPECT_EQ(on_cluster(0.5, 1), Backend::kNccl);
  EXPECT_EQ(on_cluster(0.6, 2), Backend::kNccl);
}

TEST(SharedGpuTest, ANodesCpusAreDividedAmongTheWorkersThatItsGpusHold) {
  const auto cpus_each = [](double cpus, double share) {
    return Cluster(on_gpus(0, share, 1), {{"a", cpus, 2}}).options().cpus_per_worker;
  };
  EXPECT_EQ(cpus_each(16, 0.25), 2);
  EXPECT_EQ(cpus_each(18, 0.3), 3);
  EXPECT_EQ(cpus_each(4, 0.25), 0.5);
  EXPECT_EQ(cpus_each(1, 0.01), 0.005);
}

}  // namespace
}  // namespace headrace::train
