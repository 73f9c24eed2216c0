#include "order/length_order.h"

#include <algorithm>

#include "core/random.h"

namespace headrace::order {

LengthOrder::LengthOrder(const OrderSpec& spec, std::span<const int64_t> block_starts,
                         std::span<const uint32_t> lengths, int64_t step_rows)
    : spec_(spec), shuffles_(spec, block_starts), lengths_(lengths), step_rows_(step_rows) {}

Range LengthOrder::group_at(int64_t position) const {
  const int64_t steps = std::ssize(lengths_) / step_rows_;
  const int64_t step = position / step_rows_;
  if (step >= steps) return {steps * step_rows_, std::ssize(lengths_)};
  const int64_t most = std::clamp<int64_t>((int64_t{1} << 20) / step_rows_, 16, 256);
  const int64_t size = divide_up(steps, divide_up(steps, most));
  const int64_t first = step / size * size;
  return {first * step_rows_, std::min(first + size, steps) * step_rows_};
}

LengthOrder::Ids LengthOrder::ids_of(int64_t epoch, Range group) const {
  constexpr size_t kGroupsKept = 4;
  const std::scoped_lock lock(mutex_);
  if (const auto found = recent_.find({epoch, group.begin}); found != recent_.end())
    return found->second;
  std::vector<int64_t> sorted(group.size());
  shuffles_.of(epoch)->rows_at(group.begin, sorted);
  std::ranges::stable_sort(sorted, std::greater(), [&](int64_t id) { return lengths_[id]; });
  auto ids = std::make_shared<std::vector<int64_t>>(sorted);
  if (spec_.shuffle != Shuffle::kNone) {
    const int64_t steps = group.size() / step_rows_;
    const Permutation order(steps, make_key(kLengthStream, spec_.seed, epoch, group.begin));
    for (int64_t step = 0; step < steps; ++step) {
      std::copy_n(sorted.begin() + (order.at(step) * step_rows_), step_rows_,
                  ids->begin() + (step * step_rows_));
    }
  }
  const std::pair key(epoch, group.begin);
  if (recent_.size() == kGroupsKept)
    recent_.erase(key > recent_.begin()->first ? recent_.begin() : std::prev(recent_.end()));
  return recent_[key] = std::move(ids);
}

void LengthOrder::pick(int64_t epoch, Range positions, const PickedRows& out) const {
  for (int64_t first = positions.begin; first < positions.end;) {
    const Range group = group_at(first);
    const int64_t end = std::min(group.end, positions.end);
    const Ids ids = ids_of(epoch, group);
    std::copy_n(ids->begin() + (first - group.begin), end - first,
                out.ids.begin() + (first - positions.begin));
    first = end;
  }
}

}  // namespace headrace::order
