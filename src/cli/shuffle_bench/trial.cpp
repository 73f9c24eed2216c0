#include "shuffle_bench/trial.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "headrace/error.h"
#include "headrace/interrupt.h"
#include "headrace/loader.h"
#include "shuffle_bench/clock.h"
#include "shuffle_bench/lock_step.h"
#include "stop_signal.h"

namespace headrace::cli {
namespace {

class Trial {
 public:
  Trial(const Dataset& table, LoaderOptions options, const KeyTally& expected)
      : expected_(expected),
        lock_step_(*options.world_size),
        figures_(*options.epochs, *options.world_size) {
    options.observer = [this](const StageEvent& event) { record(event); };
    for (int64_t rank = 0; rank < *options.world_size; ++rank) {
      options.rank = rank;
      loaders_.emplace_back(table, options);
    }
  }

  TrialFigures run(double sample_period_seconds) {
    std::vector<std::jthread> trainers;
    epoch_start_ = Clock::now();
    passing_failure_on([&] {
      for (size_t rank = 0; rank < loaders_.size(); ++rank) {
        trainers.emplace_back([this, rank] { passing_failure_on([&] { train(rank); }); });
      }
      watch(sample_period_seconds);
    });
    trainers.clear();
    loaders_.clear();
    lock_step_.check();
    figures_.add_up();
    return std::move(figures_);
  }

 private:
  template <typename Body>
  void passing_failure_on(const Body& body) {
    try {
      body();
    } catch (...) {
      lock_step_.fail(std::current_exception());
    }
  }

  void train(size_t rank) {
    const InterruptScope scope([this] { lock_step_.check(); });
    for (EpochFigures& epoch : figures_.epochs) {
      ConsumerFigures& own = epoch.consumers[rank];
      for (const Batch& block : loaders_[rank]) {
        // This gives a sample even to an epoch that is shorter than the sampling period.
        if (rank == 0 && own.delivery.consume.count() == 0) sample();
        consume(block, own);
        // The ranks wait for each other, as in an all-reduce. A rank that ran far ahead would
        // scatter an epoch for itself alone.
        lock_step_.arrive_and_wait([] {});
      }
      lock_step_.arrive_and_wait([&] { end_epoch(epoch); });
    }
  }

  void consume(const Batch& block, ConsumerFigures& own) const {
    const double arrival = seconds_since(epoch_start_);
    KeyTally keys;
    for (const int64_t key : block["key"].values.as<const int64_t>()) keys.add(key);
    own.add_block(keys, arrival, seconds_since(epoch_start_));
  }

  void end_epoch(EpochFigures& epoch) {
    epoch.seconds = seconds_since(epoch_start_);
    epoch_start_ = Clock::now();
    figures_.end_epoch(epoch_, expected_);
    ++epoch_;
  }

  void watch(double sample_period_seconds) {
    const std::chrono::duration<double> nap(std::min(sample_period_seconds, 0.02));
    Clock::time_point sampled = Clock::now();
    while (epoch_ < std::ssize(figures_.epochs)) {
      std::this_thread::sleep_for(nap);
      check_stop_signal();
      lock_step_.check();
      if (seconds_since(sampled) < sample_period_seconds) continue;
      sampled = Clock::now();
      sample();
    }
  }

  void sample() {
    const int64_t epoch = epoch_;
    if (epoch == std::ssize(figures_.epochs)) return;
    int64_t memory_bytes = 0;
    int64_t scratch_bytes = 0;
    for (const Loader& loader : loaders_) {
      const LoaderStats stats = loader.stats();
      memory_bytes += stats.memory_bytes;
      scratch_bytes = std::max(scratch_bytes, stats.scratch_bytes);  // They share the files.
    }
    const std::scoped_lock lock(work_mutex_);
    Work& work = figures_.epochs[epoch].work;
    work.memory_bytes.add(static_cast<double>(memory_bytes));
    work.scratch_bytes.add(static_cast<double>(scratch_bytes));
  }

  void record(const StageEvent& event) {
    const std::scoped_lock lock(work_mutex_);
    figures_.epochs.at(event.epoch).work.add(event.stage, event.seconds);
  }

  const KeyTally expected_;
  LockStep lock_step_;
  std::mutex work_mutex_;  ///< Guards each epoch's `work`.
  TrialFigures figures_;
  // These two change only while all trainers wait in `lock_step_`.
  std::atomic<int64_t> epoch_ = 0;
  Clock::time_point epoch_start_;
  std::vector<Loader> loaders_;  ///< Last, because their threads call `record`.
};

}  // namespace

TrialFigures run_trial(const Dataset& table, const LoaderOptions& options, const KeyTally& expected,
                       double sample_period_seconds) {
  try {
    return Trial(table, options, expected).run(sample_period_seconds);
  } catch (const BudgetError& error) {
    throw BudgetError(
        fmt::format("{}. (Here, memory is --memory divided by {} trainers, buckets is "
                    "--num-reducers, and epochs_ahead is --max-concurrent-epochs less 1.)",
                    error.what(), *options.world_size));
  }
}

}  // namespace headrace::cli
