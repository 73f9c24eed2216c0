#pragma once

#include <cstdint>
#include <iterator>
#include <map>
#include <mutex>
#include <utility>

namespace headrace::formats {

/// That item `index` of a sequence starts at `offset`.
struct Mark {
  int64_t index = 0;
  int64_t offset = 0;
};

/// Thread-safe.
class Marks {
 public:
  void add(Mark mark) {
    const std::scoped_lock lock(mutex_);
    offsets_.emplace(mark.index, mark.offset);
  }

  /// The mark of item 0, and the last at or before `index`. Both are zero until item 0 has one.
  [[nodiscard]] std::pair<Mark, Mark> find(int64_t index) const {
    const std::scoped_lock lock(mutex_);
    if (!offsets_.contains(0)) return {};
    const auto nearest = std::prev(offsets_.upper_bound(index));
    return {{0, offsets_.at(0)}, {nearest->first, nearest->second}};
  }

 private:
  mutable std::mutex mutex_;
  std::map<int64_t, int64_t> offsets_;
};

/// What earlier readers of a column chunk came across, so that a later one can start in the middle
/// without going through all before.
struct PageOffsetCache {
  Marks pages;  ///< From the level at which a data page starts, to its place in the file.
  Marks rows;   ///< From a row of lists, to its first level.
};

}  // namespace headrace::formats
