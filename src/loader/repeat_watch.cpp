#include "loader/repeat_watch.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <map>
#include <mutex>

#include "dataset/mix/mixture.h"
#include "headrace/warning.h"

namespace headrace::loader {
namespace {

/// A program that takes fewer batches from a longer epoch is only looking at them.
constexpr int64_t kStepsOfAnEpoch = 16;

/// Two equal loaders are the usual way to check that an order can be reproduced.
constexpr int64_t kLoadersOfALoop = 3;

constexpr size_t kMaxRememberedLoaders = 1024;

std::atomic<int64_t> loader_clock = 0;

/// The equal loaders that gave epoch 0, one after another.
struct FirstEpochs {
  int64_t count = 0;
  int64_t latest_at = 0;
};

/// Runs `use` on the process's record of one kind of loader, unless another thread is using the
/// records. It never waits, since a forked child may have inherited the lock.
void with_first_epochs(const std::string& kind, const std::function<void(FirstEpochs&)>& use) {
  static std::mutex mutex;
  static auto& records = *new std::map<std::string, FirstEpochs>;  // Threads may outlast statics.
  const std::unique_lock lock(mutex, std::try_to_lock);
  if (!lock) return;
  if (records.size() >= kMaxRememberedLoaders) records.clear();
  use(records[kind]);
}

/// Loaders that differ only in their resources are being compared, and so count as different.
std::string kind_of_loader(const Plan& plan, const LoaderOptions& options,
                           const order::Schedule& schedule) {
  std::string kind = fmt::format("{} {} {} {} {} {} {} {} {}", options.call_site,
                                 plan.source->manifest().fingerprint, plan.stamp,
                                 name_of(options.shuffle), options.seed, schedule.global_batch_size,
                                 schedule.lanes, schedule.rank, schedule.world_size);
  for (const std::optional<int64_t>& setting :
       {options.window_rows, options.threads, options.prefetch, options.memory_bytes,
        options.buckets}) {
    kind += fmt::format(" {}", setting.value_or(-1));
  }
  for (const dataset::NodePtr& node : plan.columns)
    kind += node->field.name + node->field.type_name();
  kind += fmt::format(" {} {} {}", schedule.rows, schedule.ranks_per_slice,
                      options.group_by_length.value_or(""));
  for (size_t i = 0; plan.mixture && i < plan.mixture->sources.size(); ++i)
    kind += fmt::format(" {}", plan.mixture->sources[i].shares);
  return kind;
}

}  // namespace

RepeatWatch::RepeatWatch() : made_at_(++loader_clock) {}

void RepeatWatch::observe(const Plan& plan, const LoaderOptions& options,
                          const order::Schedule& schedule, int64_t epoch, int64_t step) {
  if (options.shuffle == Shuffle::kNone || schedule.steps() < 2) return;
  if (counted_ && epoch > 0) {
    counted_ = false;
    dismissed_ = true;
    with_first_epochs(kind_of_loader(plan, options, schedule),
                      [](FirstEpochs& record) { record.count = 0; });
  }
  if (dismissed_ || counted_ || step + 1 < std::min(schedule.steps(), kStepsOfAnEpoch)) return;
  counted_ = true;
  bool repeats = false;
  with_first_epochs(kind_of_loader(plan, options, schedule), [&](FirstEpochs& record) {
    if (record.latest_at > made_at_) return;  // The two loaders run side by side.
    record.latest_at = ++loader_clock;
    repeats = ++record.count == kLoadersOfALoop;
  });
  if (!repeats || schedule.rank != 0) return;
  warn(fmt::format(
      "this is the third new Loader in a row that gives epoch 0 of '{}' with seed {}, so every "
      "pass "
      "has the same order and the same augmentations. Make the Loader once, before the loop over "
      "epochs, or call set_epoch(epoch) on each new one; set_epoch(0) says that the repeat is "
      "meant",
      plan.source->manifest().title, options.seed));
}

}  // namespace headrace::loader
