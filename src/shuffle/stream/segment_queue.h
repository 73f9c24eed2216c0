#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>

#include "core/thread/cancellation.h"
#include "order/segment_walk.h"
#include "shuffle/stream/record_table.h"

namespace headrace::shuffle {

/// Loads the segments of one step sequence. Thread-safe.
class SegmentLoader {
 public:
  virtual ~SegmentLoader() = default;

  [[nodiscard]] virtual int64_t bytes(const order::Segment& segment) const = 0;

  /// Segments of one epoch that return the same pair are loaded one after another, never at once.
  [[nodiscard]] virtual std::pair<int64_t, int64_t> chain(const order::Segment& segment) const {
    return {segment.run.lane, segment.run.items.begin};
  }

  virtual RecordTable load(const order::Segment& segment) = 0;

  /// Finds the table slots of `items`, which are part of the segment. On entry `slots` holds their
  /// `EpochOrder::sources`.
  virtual void find_slots(const order::Segment& segment, Range items,
                          std::span<int64_t> slots) const = 0;

  /// Says that no segment of an epoch before this one is needed any more.
  virtual void reach_epoch(int64_t /*epoch*/) {}
};

struct SegmentOptions {
  int64_t segment_rows = 1;
  int threads = 1;

  /// Segments are loaded ahead as long as their total stays within this. Those of the earliest
  /// unfinished step are loaded regardless, so this must cover one step.
  int64_t resident_bytes = 0;

  /// Extra memory for the pool's idle buffers. Segments of very different sizes need it to reuse
  /// buffers.
  int64_t idle_bytes = 0;

  /// Whether the threads are hundreds, and mostly wait for a network. Switching between them then
  /// costs as much as their work, so the queue keeps the switches few.
  bool mostly_waiting = false;
};

/// Loads segments on its own threads before they are needed, and drops each after its last step.
class SegmentQueue {
 public:
  struct Loaded {
    order::Segment segment;
    std::optional<RecordTable> table;
  };

  /// `sequence` and `loader` must outlive the queue.
  SegmentQueue(const order::StepSequence& sequence, SegmentLoader& loader,
               const SegmentOptions& segment_options);
  ~SegmentQueue();
  SegmentQueue(const SegmentQueue&) = delete;
  SegmentQueue& operator=(const SegmentQueue&) = delete;

  /// Waits for a segment, and throws what loading it threw. The result is valid until the segment's
  /// last step is retired.
  const Loaded& wait_for(int64_t epoch, int64_t lane, int64_t first_item);

  /// Says that every step before `global_step` is finished.
  void retire(int64_t global_step);

 private:
  using Key = std::tuple<int64_t, int64_t, int64_t>;

  struct Item : Loaded {
    int64_t bytes = 0;
    int64_t number = 0;  ///< Its place in the order of need.
    Key chain;
    bool done = false;
    std::exception_ptr failure;
  };

  void work();

  // The caller of these must hold `mutex_`.
  void admit();
  [[nodiscard]] bool can_start() const;
  void wake_a_thread();
  void finish(Item& item);

  SegmentLoader& loader_;
  int64_t limit_bytes_;
  bool mostly_waiting_;

  std::mutex mutex_;
  std::condition_variable startable_;
  std::condition_variable loaded_;
  order::SegmentWalk walk_;
  std::optional<order::Segment> upcoming_;
  int64_t global_step_;
  int64_t resident_bytes_ = 0;
  std::map<Key, std::shared_ptr<Item>> resident_;
  std::multimap<int64_t, Key> by_last_step_;
  int64_t admitted_ = 0;
  std::map<int64_t, std::shared_ptr<Item>> next_of_chains_;  ///< By number; none has started.

  /// For each chain that has an unfinished segment, the segments after that one.
  std::map<Key, std::list<std::shared_ptr<Item>>> later_of_chains_;
  int64_t unstarted_bytes_ = 0;  ///< The part of `resident_bytes_` that takes no memory yet.
  int loading_ = 0;              ///< The number of threads that are loading a segment.
  int64_t last_awaited_ = -1;    ///< The highest number of an item that a consumer has asked for.
  bool stopping_ = false;
  ThreadGroup threads_;
};

}  // namespace headrace::shuffle
