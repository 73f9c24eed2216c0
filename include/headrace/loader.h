#pragma once

#include <array>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "headrace/batch.h"
#include "headrace/cursor.h"
#include "headrace/dataset.h"
#include "headrace/loader_options.h"
#include "headrace/time_use.h"

namespace headrace {

/// One loader's figures since it was made.
struct LoaderStats {
  int64_t batches = 0;
  int64_t rows = 0;
  double wait_seconds = 0;                      ///< Spent by the consumer in `next`.
  double startup_seconds = 0;                   ///< The part of that before the first batch.
  std::array<double, kStages> stage_seconds{};  ///< By `Stage`, summed over threads.
  int64_t rows_read = 0;                        ///< From the dataset's files rather than a cache.
  std::vector<int64_t> skipped_ids;
  TimeUse time;
  std::string advice;  ///< What to change, if data is the bottleneck.

  // Empty until the first batch is asked for.
  /// "direct", "read ahead", "row store", "stream", "scatter" or "cluster scatter". A mix has the
  /// last of these that one of its sources needs.
  std::string strategy;
  int64_t threads = 0;
  int64_t prefetch = 0;
  int64_t memory_bytes = 0;   ///< Of stored rows and batches, now; readers' buffers aside.
  int64_t scratch_bytes = 0;  ///< Of finished scatters, which the ranks of a host share.
};

/// Gives one rank's batches, prepared ahead on its own threads.
///
///     for (int epoch = 0; epoch < 4; ++epoch) {
///       for (const Batch& batch : loader) train(batch);
///     }
///
/// Any thread may call it; `state`, `stats` and `close` do not wait for a `next` in progress.
/// Once it has started, using it in a forked child is a StateError.
class Loader {
  class State;

 public:
  /// One pass: the rest of an epoch after `restore`, else a whole one. It begins with its first
  /// `next`, and from then on earlier passes throw StateError.
  class Pass {
   public:
    /// Nothing once the epoch has ended. If it throws, the cursor has not moved.
    std::optional<Batch> next();

   private:
    friend Loader;
    explicit Pass(std::shared_ptr<State> state) : state_(std::move(state)) {}

    std::shared_ptr<State> state_;
    int64_t number_ = 0;  ///< Zero before it begins.
    bool ended_ = false;
  };

  class Iterator {
   public:
    using value_type = Batch;
    using difference_type = std::ptrdiff_t;

    explicit Iterator(Pass pass) : pass_(std::move(pass)), batch_(pass_.next()) {}
    const Batch& operator*() const { return batch_.value(); }
    Iterator& operator++() {
      batch_.reset();
      batch_ = pass_.next();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return !batch_; }

   private:
    Pass pass_;
    std::optional<Batch> batch_;
  };

  /// Checks the options; reads nothing and starts no thread until the first batch is asked for.
  Loader(Dataset dataset, LoaderOptions options);

  [[nodiscard]] Pass pass() { return Pass(state_); }
  Iterator begin() { return Iterator(pass()); }
  static std::default_sentinel_t end() { return {}; }

  [[nodiscard]] const Dataset& dataset() const;

  /// Steps in a whole epoch, the same on every rank. Under a ramp, they are the present epoch's.
  [[nodiscard]] int64_t size() const;

  /// These three are settled by the first batch; before it they tell what they would be.
  [[nodiscard]] int64_t rank() const;
  [[nodiscard]] int64_t world_size() const;
  [[nodiscard]] int64_t global_batch_size() const;

  /// Makes the steps so large from the next one on, in the middle of an epoch too. The cursor keeps
  /// it. Every rank must call it at the same step.
  void set_global_batch_size(int64_t rows);

  /// The rank and world size of a framework's process group, which count for more than the
  /// environment's and less than the options'. Without effect once they are settled.
  void suggest_placement(int64_t rank, int64_t world_size);

  /// Makes this loader another rank of a job from its next batch on, with so many threads by
  /// default. The options still count for more. Stored rows and finished scatters are kept.
  void move_to_rank(int64_t rank, int64_t world_size, int64_t threads);

  /// The option of that name. If it does not divide the world size, asking for a batch throws
  /// ArgumentError. `move_to_rank` does not, so the two can be changed in either order.
  [[nodiscard]] int64_t ranks_per_slice() const;

  /// Sets the option of that name, from the next batch on.
  void set_ranks_per_slice(int64_t ranks);

  /// Sets the option of that name, from the next batch on.
  void set_hosts(const ShuffleHosts& hosts);

  /// Sets the option of that name, before the first batch.
  void keep_rows();

  /// Sets the option of that name, before the first batch.
  void set_allocator(ColumnAllocator allocator);

  /// Lists the files that the dataset reads, in a stored format. It is empty if there are none.
  [[nodiscard]] std::string record_files() const;

  /// Stands for the dataset's classes, vocabularies and versioned maps, as hexadecimal digits.
  [[nodiscard]] std::string categories() const;

  /// Starts afresh on only those of the dataset's files that are in `record`, and returns how many
  /// others there are. Throws DataError if a recorded file is not among them.
  int64_t restrict_files(std::string_view record);

  /// Before the first batch: leaves decoded images as uint8, a half or a quarter of the bytes to
  /// send to a device. Returns, by column, what turns them into the dataset's floats there.
  std::map<std::string, image::Normalization> defer_normalization();

  /// The batch that a pass in progress gives next, without moving on. Nothing at an epoch's edge.
  /// It never holds up another thread: if one calls the loader while this waits, it gives nothing.
  [[nodiscard]] std::optional<Batch> peek();

  /// Moves to the top of another epoch. For the current one, a restored cursor and a pass in
  /// progress both go on.
  void set_epoch(int64_t epoch);

  /// The place after the last batch given. The epoch advances with its last batch.
  [[nodiscard]] Cursor state() const;

  /// Where a new pass would start, and so where a copy of this loader should.
  [[nodiscard]] Cursor next_start() const;

  /// Makes the next pass start at `cursor`. Throws CursorError if it is for other data or order.
  void restore(const Cursor& cursor);

  [[nodiscard]] LoaderStats stats() const;

  /// Stops the threads and frees memory and scratch. Batches that are held stay valid.
  void close();

 private:
  std::shared_ptr<State> state_;
};

}  // namespace headrace
