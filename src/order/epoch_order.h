#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "core/arithmetic.h"
#include "headrace/cursor.h"
#include "order/permutation.h"

namespace headrace::order {

/// Consecutive items of one lane. A lane is a sequence of rows that is read from front to back, and
/// an epoch interleaves its lanes: item i of lane l is at position i * lanes + l.
struct LaneRun {
  int64_t lane = 0;
  Range items;
  bool operator==(const LaneRun&) const = default;
};

/// Consecutive rows of one block, as row ids. A block is a source's unit of sequential reading,
/// such as a Parquet row group or a shard.
struct BlockRun {
  int64_t block = 0;
  Range ids;
};

/// Computes which row is at each position of one epoch.
///
/// All shuffle modes follow one scheme: put the blocks in a sequence, cut the rows of that sequence
/// into lanes, and permute the rows within each window of a lane. A global shuffle is one lane with
/// one window.
class EpochOrder {
 public:
  /// `block_starts` holds the first id of each block, and then the row count. It must outlive this.
  EpochOrder(const OrderSpec& spec, std::span<const int64_t> block_starts, int64_t epoch);

  [[nodiscard]] int64_t epoch() const { return epoch_; }
  [[nodiscard]] int64_t rows() const { return block_starts_.back(); }
  [[nodiscard]] int64_t lane_rows(int64_t lane) const { return lane_range(lane).size(); }

  /// Returns the id of the row at `position`.
  [[nodiscard]] int64_t row_at(int64_t position) const;

  /// Writes the ids of the rows at the positions from `first` on.
  void rows_at(int64_t first, std::span<int64_t> ids) const;

  /// Writes the source index of each item of `run`: the index that its row has in the lane before
  /// the windows are permuted.
  void sources(const LaneRun& run, std::span<int64_t> out) const;

  /// Converts a lane's source indices to row ids, in place.
  void sources_to_ids(int64_t lane, std::span<int64_t> sources) const;

  /// Does both for each of `runs` in turn.
  void find(std::span<const LaneRun> runs, std::span<int64_t> source_indices,
            std::span<int64_t> ids) const;

  /// Returns the rows that a lane holds at a range of source indices, in that order.
  [[nodiscard]] std::vector<BlockRun> block_runs(int64_t lane, Range sources) const;

  /// Returns the permutation within one window. In a global shuffle, `window(0, 0)` maps positions
  /// to row ids.
  [[nodiscard]] Permutation window(int64_t lane, int64_t index) const;

 private:
  [[nodiscard]] Range lane_range(int64_t lane) const {
    return even_part(rows(), spec_.lanes, lane);
  }
  [[nodiscard]] std::span<const int64_t> sequence_starts() const;
  [[nodiscard]] int64_t slot_of(int64_t sequence_index) const;

  OrderSpec spec_;
  std::span<const int64_t> block_starts_;
  int64_t epoch_;
  int64_t window_rows_;
  std::vector<int64_t> blocks_;  ///< The block in each slot of the sequence; empty for file order.
  std::vector<int64_t> starts_;  ///< Where each slot starts in the sequence.
};

/// Makes the orders of a shuffle's epochs, and keeps the latest few. Thread-safe.
class RecentOrders {
 public:
  /// `block_starts` must outlive this.
  RecentOrders(const OrderSpec& spec, std::span<const int64_t> block_starts)
      : spec_(spec), block_starts_(block_starts) {}

  [[nodiscard]] const OrderSpec& spec() const { return spec_; }
  [[nodiscard]] std::shared_ptr<const EpochOrder> of(int64_t epoch) const;

 private:
  OrderSpec spec_;
  std::span<const int64_t> block_starts_;
  mutable std::mutex mutex_;
  mutable std::map<int64_t, std::shared_ptr<const EpochOrder>> recent_;
};

/// Checks a shuffle's settings, and replaces each zero by its default. The defaults depend only on
/// `row_bytes`, the mean size of a row with all its columns, and never on the machine.
OrderSpec resolve_order(Shuffle shuffle, uint64_t seed, int64_t lanes, int64_t window_rows,
                        int64_t row_bytes);

}  // namespace headrace::order
