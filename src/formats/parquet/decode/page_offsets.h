#pragma once

#include <cstdint>
#include <iterator>
#include <map>
#include <mutex>
#include <utility>

namespace headrace::formats {

/// Records that item `index` of a sequence starts at `offset`.
struct ItemOffset {
  int64_t index = 0;
  int64_t offset = 0;
};

/// The known offsets of some items of a sequence. Thread-safe.
class OffsetMap {
 public:
  void add(ItemOffset item) {
    const std::scoped_lock lock(mutex_);
    offsets_.emplace(item.index, item.offset);
  }

  /// Returns the offset of item 0, and the last known one at or before `index`. Both are zero until
  /// item 0 has been added.
  [[nodiscard]] std::pair<ItemOffset, ItemOffset> find(int64_t index) const {
    const std::scoped_lock lock(mutex_);
    if (!offsets_.contains(0)) return {};
    const auto nearest = std::prev(offsets_.upper_bound(index));
    return {{0, offsets_.at(0)}, {nearest->first, nearest->second}};
  }

 private:
  mutable std::mutex mutex_;
  std::map<int64_t, int64_t> offsets_;
};

/// The offsets that earlier readers of a column chunk found. They let a later reader start in the
/// middle of the chunk without going through everything before.
struct PageOffsetCache {
  OffsetMap pages;  ///< Maps the first level of a data page to its offset in the file.
  OffsetMap rows;   ///< Maps a row of a list column to its first level.
};

}  // namespace headrace::formats
