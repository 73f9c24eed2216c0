#include "order/epoch_order.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/fail.h"
#include "core/random.h"

namespace headrace::order {

EpochOrder::EpochOrder(const OrderSpec& spec, std::span<const int64_t> block_starts, int64_t epoch)
    : spec_(spec),
      block_starts_(block_starts),
      epoch_(epoch),
      window_rows_(spec.shuffle == Shuffle::kGlobal ? rows() : spec.window_rows) {
  if (spec.shuffle != Shuffle::kBlocks && spec.shuffle != Shuffle::kWindow) return;
  blocks_.resize(block_starts.size() - 1);
  std::iota(blocks_.begin(), blocks_.end(), 0);
  Permutation(std::ssize(blocks_), make_key(kBlockStream, spec.seed, epoch)).apply(blocks_);
  starts_.reserve(block_starts.size());
  starts_.push_back(0);
  for (const int64_t block : blocks_) {
    starts_.push_back(starts_.back() + block_starts[block + 1] - block_starts[block]);
  }
}

int64_t EpochOrder::row_at(int64_t position) const {
  int64_t id = 0;
  rows_at(position, {&id, 1});
  return id;
}

void EpochOrder::rows_at(int64_t first, std::span<int64_t> ids) const {
  const int64_t lanes = spec_.lanes;
  if (lanes == 1) {
    sources({0, {first, first + std::ssize(ids)}}, ids);
    return sources_to_ids(0, ids);
  }
  std::vector<int64_t> of_lane;
  for (int64_t start = 0; start < std::min(lanes, std::ssize(ids)); ++start) {
    of_lane.resize(divide_up(std::ssize(ids) - start, lanes));
    const int64_t lane = (first + start) % lanes;
    const int64_t item = (first + start) / lanes;
    sources({lane, {item, item + std::ssize(of_lane)}}, of_lane);
    sources_to_ids(lane, of_lane);
    for (int64_t i = 0; i < std::ssize(of_lane); ++i) ids[start + (i * lanes)] = of_lane[i];
  }
}

Permutation EpochOrder::window(int64_t lane, int64_t index) const {
  return {std::min(window_rows_, lane_rows(lane) - (index * window_rows_)),
          make_key(kWindowStream, spec_.seed, epoch_, lane, index)};
}

void EpochOrder::sources(const LaneRun& run, std::span<int64_t> out) const {
  if (window_rows_ <= 1) {
    std::iota(out.begin(), out.end(), run.items.begin);
    return;
  }
  for (int64_t item = run.items.begin; item < run.items.end;) {
    const int64_t index = item / window_rows_;
    const int64_t first = index * window_rows_;
    const auto part = out.subspan(item - run.items.begin,
                                  std::min(run.items.end - item, window_rows_ - (item - first)));
    std::iota(part.begin(), part.end(), item - first);
    window(run.lane, index).apply(part);
    for (int64_t& source : part) source += first;
    item += std::ssize(part);
  }
}

std::span<const int64_t> EpochOrder::sequence_starts() const {
  return blocks_.empty() ? block_starts_ : std::span<const int64_t>(starts_);
}

int64_t EpochOrder::slot_of(int64_t sequence_index) const {
  const auto starts = sequence_starts();
  return std::ranges::upper_bound(starts, sequence_index) - starts.begin() - 1;
}

void EpochOrder::sources_to_ids(int64_t lane, std::span<int64_t> sources) const {
  const int64_t lane_start = lane_range(lane).begin;
  if (blocks_.empty()) {  // The blocks are in file order.
    for (int64_t& source : sources) source += lane_start;
    return;
  }
  Range slot_range;
  int64_t shift = 0;
  for (int64_t& source : sources) {
    const int64_t index = lane_start + source;
    if (index < slot_range.begin || index >= slot_range.end) {
      const int64_t slot = slot_of(index);
      slot_range = {starts_[slot], starts_[slot + 1]};
      shift = block_starts_[blocks_[slot]] - slot_range.begin;
    }
    source = index + shift;
  }
}

void EpochOrder::find(std::span<const LaneRun> runs, std::span<int64_t> source_indices,
                      std::span<int64_t> ids) const {
  int64_t done = 0;
  for (const LaneRun& run : runs) {
    const auto run_sources = source_indices.subspan(done, run.items.size());
    const auto run_ids = ids.subspan(done, run.items.size());
    sources(run, run_sources);
    std::ranges::copy(run_sources, run_ids.begin());
    sources_to_ids(run.lane, run_ids);
    done += run.items.size();
  }
}

std::vector<BlockRun> EpochOrder::block_runs(int64_t lane, Range sources) const {
  const auto starts = sequence_starts();
  const int64_t lane_start = lane_range(lane).begin;
  const int64_t end = lane_start + sources.end;
  std::vector<BlockRun> runs;
  for (int64_t index = lane_start + sources.begin; index < end;) {
    const int64_t slot = slot_of(index);
    const int64_t block = blocks_.empty() ? slot : blocks_[slot];
    const int64_t first = block_starts_[block] + index - starts[slot];
    const int64_t count = std::min(end, starts[slot + 1]) - index;
    runs.push_back({block, {first, first + count}});
    index += count;
  }
  return runs;
}

std::shared_ptr<const EpochOrder> RecentOrders::of(int64_t epoch) const {
  constexpr size_t kEpochsKept = 3;
  const std::scoped_lock lock(mutex_);
  if (const auto found = recent_.find(epoch); found != recent_.end()) return found->second;
  if (recent_.size() == kEpochsKept) recent_.erase(recent_.begin());
  return recent_[epoch] = std::make_shared<EpochOrder>(spec_, block_starts_, epoch);
}

OrderSpec resolve_order(Shuffle shuffle, uint64_t seed, int64_t lanes, int64_t window_rows,
                        int64_t row_bytes) {
  if (window_rows != 0 && shuffle != Shuffle::kWindow) {
    fail<ArgumentError>("window_rows needs shuffle='window', not '{}'", name_of(shuffle));
  }
  if (lanes != 0 && shuffle == Shuffle::kGlobal) {
    fail<ArgumentError>("lanes needs shuffle='window', 'blocks' or 'none', not 'global'");
  }
  if (shuffle != Shuffle::kWindow) return {shuffle, seed, std::max<int64_t>(lanes, 1), 1};

  // Changing these defaults would change the order that stored cursors stand for.
  constexpr int64_t kDefaultLanes = 16;
  if (window_rows == 0) {
    const int64_t fitting =
        std::clamp<int64_t>(8 * kMiB / std::max<int64_t>(row_bytes, 1), 16, 65536);
    window_rows = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(fitting)));
  }
  return {shuffle, seed, lanes == 0 ? kDefaultLanes : lanes, window_rows};
}

}  // namespace headrace::order
