#include "train/shards/boxes.h"

#include <algorithm>
#include <numeric>

namespace headrace::train {

int64_t volume_of(const Box& box) {
  return std::accumulate(box.sizes.begin(), box.sizes.end(), int64_t{1}, std::multiplies());
}

Box intersection_of(const Box& first, const Box& second) {
  Box common;
  for (size_t axis = 0; axis < first.sizes.size(); ++axis) {
    const int64_t begin = std::max(first.offsets[axis], second.offsets.at(axis));
    const int64_t end = std::min(first.offsets[axis] + first.sizes[axis],
                                 second.offsets.at(axis) + second.sizes.at(axis));
    common.offsets.push_back(begin);
    common.sizes.push_back(std::max<int64_t>(end - begin, 0));
  }
  return common;
}

void for_each_stretch(const Box& outer, const Box& inner, int64_t item_bytes, int64_t offset,
                      int64_t size, const std::function<void(int64_t, int64_t, int64_t)>& visit) {
  // A stretch spans the last axes, back to the first on which the boxes differ.
  int64_t stretch_bytes = item_bytes;
  for (int64_t axis = std::ssize(inner.sizes) - 1; axis >= 0; --axis) {
    stretch_bytes *= inner.sizes[axis];
    if (inner.sizes[axis] != outer.sizes[axis]) break;
  }
  for (int64_t done = 0; done < size;) {
    const int64_t at = offset + done;
    int64_t rest = at / item_bytes;
    int64_t place = at % item_bytes;
    int64_t stride = item_bytes;
    for (int64_t axis = std::ssize(inner.sizes) - 1; axis >= 0; --axis) {
      place += (inner.offsets[axis] - outer.offsets[axis] + (rest % inner.sizes[axis])) * stride;
      rest /= inner.sizes[axis];
      stride *= outer.sizes[axis];
    }
    const int64_t count = std::min(size - done, stretch_bytes - (at % stretch_bytes));
    visit(place, done, count);
    done += count;
  }
}

}  // namespace headrace::train
