#include "order/length_order.h"

#include <algorithm>
#include <bit>

#include "core/random.h"

namespace headrace::order {

LengthOrder::LengthOrder(const OrderSpec& spec, std::span<const int64_t> block_starts,
                         std::span<const float> lengths, std::vector<RampStage> steps)
    : shuffles_(spec, block_starts), lengths_(lengths), steps_(std::move(steps)) {}

LengthOrder::Group LengthOrder::group_at(int64_t position) const {
  const auto next = std::ranges::upper_bound(steps_, position, {}, &RampStage::position);
  const auto [begin, rows] = *std::prev(next);
  const int64_t end = next == steps_.end() ? std::ssize(lengths_) : next->position;
  const int64_t steps = (end - begin) / rows;
  const int64_t step = (position - begin) / rows;
  if (step >= steps) return {{begin + (steps * rows), end}, rows};
  const int64_t most = std::clamp<int64_t>((int64_t{1} << 20) / rows, 16, 4096);
  const int64_t size = divide_up(steps, divide_up(steps, most));
  const int64_t first = step / size * size;
  return {{begin + (first * rows), begin + (std::min(first + size, steps) * rows)}, rows};
}

std::vector<int64_t> LengthOrder::sorted_ids(int64_t epoch, const Group& group) const {
  std::vector<int64_t> ids(group.positions.size());
  shuffles_.of(epoch)->rows_at(group.positions.begin, ids);
  // A group that has nearly all rows would give the same steps in every epoch. So there, lengths
  // count as equal if they agree in five bits after the first.
  const bool alone = std::ssize(ids) + group.step_rows > std::ssize(lengths_);
  const int ignored_bits = alone && shuffles_.spec().shuffle != Shuffle::kNone ? 18 : 0;
  std::ranges::stable_sort(ids, std::greater(), [&](int64_t id) {
    return std::bit_cast<uint32_t>(lengths_[id]) >> ignored_bits;
  });
  return ids;
}

LengthOrder::Ids LengthOrder::ids_of(int64_t epoch, const Group& group) const {
  constexpr size_t kGroupsKept = 4;
  const std::pair key(epoch, group.positions.begin);
  const std::scoped_lock lock(mutex_);
  if (const auto found = recent_.find(key); found != recent_.end()) return found->second;
  const std::vector<int64_t> sorted = sorted_ids(epoch, group);
  auto ids = std::make_shared<std::vector<int64_t>>(sorted);
  if (shuffles_.spec().shuffle != Shuffle::kNone) {
    const int64_t rows = group.step_rows;
    const int64_t steps = group.positions.size() / rows;
    const Permutation order(steps,
                            make_key(kLengthStream, shuffles_.spec().seed, epoch, key.second));
    for (int64_t step = 0; step < steps; ++step)
      std::copy_n(sorted.begin() + (order.at(step) * rows), rows, ids->begin() + (step * rows));
  }
  if (recent_.size() == kGroupsKept)
    recent_.erase(key > recent_.begin()->first ? recent_.begin() : std::prev(recent_.end()));
  return recent_[key] = std::move(ids);
}

void LengthOrder::pick(int64_t epoch, Range positions, const PickedRows& out) const {
  for (int64_t first = positions.begin; first < positions.end;) {
    const Group group = group_at(first);
    const int64_t end = std::min(group.positions.end, positions.end);
    const Ids ids = ids_of(epoch, group);
    std::copy_n(ids->begin() + (first - group.positions.begin), end - first,
                out.ids.begin() + (first - positions.begin));
    first = end;
  }
}

}  // namespace headrace::order
