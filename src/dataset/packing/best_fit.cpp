#include "dataset/packing/best_fit.h"

#include <algorithm>

namespace headrace::dataset {

std::vector<uint32_t> best_fit_bins(std::span<const uint32_t> sizes, uint32_t capacity) {
  // A key has a size in its upper half and an index in its lower, so that no two keys are equal.
  const auto key_of = [](uint64_t size, uint32_t index) { return (size << 32) | index; };
  std::vector<uint64_t> items(sizes.size());
  for (uint32_t item = 0; item < sizes.size(); ++item)
    items[item] = key_of(capacity - sizes[item], item);
  std::ranges::sort(items);
  std::vector<uint32_t> bins(sizes.size());
  std::vector<uint64_t> open;  // The bins that have room, sorted by it.
  for (const uint64_t key : items) {
    const auto item = static_cast<uint32_t>(key);
    auto best = std::ranges::lower_bound(open, key_of(sizes[item], 0));
    if (best == open.end()) best = open.insert(best, key_of(capacity, item));
    bins[item] = static_cast<uint32_t>(*best);
    *best -= key_of(sizes[item], 0);
    if (*best < key_of(1, 0)) {
      open.erase(best);
    } else {
      const uint64_t bin = *best;
      const auto place = std::lower_bound(open.begin(), best, bin);
      std::copy_backward(place, best, best + 1);
      *place = bin;
    }
  }
  return bins;
}

}  // namespace headrace::dataset
