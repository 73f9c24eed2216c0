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

/// Makes the batches of one course, in order, a bounded number ahead of the consumer. Its threads
/// all work on the earliest batch that has a piece left, so a small batch count serves many cores.
class Prefetcher {
 public:
  struct Settings {
    int threads;
    int64_t depth;              ///< Batches in the making or ready. Zero makes each on demand.
    int64_t thread_pool_bytes;  ///< What a thread keeps between pieces.

    /// A batch takes less than waking a thread does, and never waits. The consumer then counts as
    /// one of the threads, and makes batches when it would have to wait for one.
    bool brief = false;
  };

  /// All that it refers to outlives it.
  Prefetcher(const BatchSpec& recipe, const order::StepSequence& sequence,
             shuffle::RowProvider& provider, dataset::StageMetrics& metrics, Settings settings);
  ~Prefetcher();
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;

  /// The tick of the step that `next` gives.
  [[nodiscard]] int64_t next_tick() const { return next_tick_; }

  /// For one consumer. If it is interrupted it can be called again; if it throws the step's own
  /// failure, `failed` is true from then on.
  FinishedStep next();
  [[nodiscard]] bool failed() const { return failed_; }

 private:
  struct Slot {
    Slot(const BatchSpec& recipe, const order::StepSequence& sequence, int64_t tick)
        : draft(recipe, sequence, tick), pieces(draft.pieces()) {}

    BatchBuilder draft;
    const int64_t pieces;
    std::atomic<int64_t> started = 0;  ///< Pieces are claimed without the lock; it can overshoot.
    int64_t ended = 0;
    std::exception_ptr failure;
    std::atomic<int64_t> failed_piece = pieces;
  };

  /// Fills `piece`, and then others for as long as there are any. Returns how many it took.
  int64_t fill_pieces(Slot& slot, int64_t piece, const BufferPool& pool);
  void work();

  // These need the lock.
  [[nodiscard]] bool has_work() const;
  [[nodiscard]] bool has_room() const;
  void take_turn(std::unique_lock<std::mutex>& lock, const BufferPool& pool);
  void end_pieces(Slot& slot, int64_t count);

  const BatchSpec& recipe_;
  const order::StepSequence& sequence_;
  shuffle::RowProvider& provider_;
  dataset::StageMetrics& metrics_;
  Settings settings_;
  BufferPool consumer_pool_;

  std::mutex mutex_;
  std::condition_variable work_added_;
  std::condition_variable step_ready_;
  std::deque<std::unique_ptr<Slot>> slots_;
  int64_t next_tick_;        ///< Of the first slot.
  int64_t unfinished_tick_;  ///< All steps before it are made.
  bool demanded_ = false;
  bool stopping_ = false;
  bool failed_ = false;
  ThreadGroup threads_;
};

}  // namespace headrace::loader
