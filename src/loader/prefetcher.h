#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>

#include "core/thread/cancellation.h"
#include "loader/batch_builder.h"

namespace headrace::loader {

/// Makes the batches of one step sequence in order, a bounded number ahead of the consumer. All its
/// threads work on the earliest batch that has a chunk left, so a short queue keeps many cores
/// busy.
class Prefetcher {
 public:
  struct Settings {
    int threads;
    int64_t depth;  ///< The batches that may be unfinished or ready. Zero makes each on demand.
    int64_t thread_pool_bytes;  ///< The buffers that a thread keeps between chunks.

    /// No batch is begun while the cells of the ready ones take more. The depth alone suits only
    /// rows of the mean size, and long rows may lie together.
    int64_t ready_cell_bytes;

    /// Set this if making a batch takes less time than waking a thread, and never waits. The
    /// consumer then counts as one of the threads, and makes a batch itself instead of waiting for
    /// one.
    bool consumer_helps = false;
  };

  /// All arguments passed by reference must outlive the prefetcher.
  Prefetcher(const BatchSpec& spec, const order::StepSequence& sequence,
             shuffle::RowProvider& provider, dataset::StageMetrics& metrics, Settings settings);
  ~Prefetcher();
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;

  /// The global step of the batch that `next` will return.
  [[nodiscard]] int64_t next_global_step() const { return next_global_step_; }

  /// Returns the next batch. Only one thread may call it. After an interruption it can be called
  /// again. If it throws because the step failed, `failed` is true from then on.
  FinishedStep next();
  [[nodiscard]] bool failed() const { return failed_; }

 private:
  struct Slot {
    Slot(const BatchSpec& spec, const order::StepSequence& sequence, int64_t global_step)
        : builder(spec, sequence, global_step), chunks(builder.chunks()) {}

    BatchBuilder builder;
    const int64_t chunks;
    /// Threads take chunks from this counter without the lock, so it can overshoot.
    std::atomic<int64_t> started = 0;
    int64_t ended = 0;
    std::exception_ptr failure;
    std::atomic<int64_t> failed_chunk = chunks;
  };

  /// Fills `chunk`, and then further chunks of the slot until none is left. Returns how many it
  /// took.
  int64_t fill_chunks(Slot& slot, int64_t chunk, const BufferPool& pool);
  void work();

  // The caller of these must hold `mutex_`.
  [[nodiscard]] bool has_work() const;
  [[nodiscard]] bool has_room() const;
  void work_on_batch(std::unique_lock<std::mutex>& lock, const BufferPool& pool);
  void end_chunks(Slot& slot, int64_t count);
  void allocate_ahead(std::unique_lock<std::mutex>& lock);
  std::unique_ptr<Slot> new_slot();

  const BatchSpec& spec_;
  const order::StepSequence& sequence_;
  shuffle::RowProvider& provider_;
  dataset::StageMetrics& metrics_;
  Settings settings_;
  BufferPool consumer_pool_;

  std::mutex mutex_;
  std::condition_variable work_added_;
  std::condition_variable step_ready_;
  std::deque<std::unique_ptr<Slot>> slots_;
  /// The slots that follow `slots_`, if the spec has an allocator. The consumer makes them.
  std::deque<std::unique_ptr<Slot>> allocated_;
  int64_t next_global_step_;  ///< The step of the first slot.
  int64_t first_unfinished_;  ///< All steps before it are finished.
  int64_t ready_cell_bytes_ = 0;
  bool demanded_ = false;
  bool stopping_ = false;
  bool failed_ = false;
  ThreadGroup threads_;
};

}  // namespace headrace::loader
