#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <typeindex>
#include <vector>

namespace headrace::formats {

/// Lets the scanners that are in one row group at the same time decode each page once. It keeps no
/// page alive. Thread-safe.
class SharedPages {
 public:
  /// Returns what another scanner holds for the page at `offset` of a leaf, or else `decode()`.
  template <typename T, typename Decode>
  std::shared_ptr<const T> get(int leaf, int64_t offset, const Decode& decode) {
    const std::shared_ptr<Slot> slot = slot_for(leaf, offset, typeid(T));
    const std::scoped_lock lock(slot->mutex);
    std::shared_ptr<const T> page = std::static_pointer_cast<const T>(slot->page.lock());
    if (!page) slot->page = page = decode();
    return page;
  }

  /// Returns 0, 1, 2 and so on. Scanners that start together open the columns that they draw, so
  /// that they do not wait for each other at every dictionary.
  size_t draw_column() { return next_column_++; }

 private:
  struct Slot {
    int64_t offset = 0;
    std::type_index type = typeid(void);
    std::mutex mutex;  ///< Held while the page is decoded.
    std::weak_ptr<const void> page;
  };

  std::shared_ptr<Slot> slot_for(int leaf, int64_t offset, std::type_index type);

  std::mutex mutex_;
  std::map<int, std::vector<std::shared_ptr<Slot>>> slots_;  ///< By leaf.
  std::atomic<size_t> next_column_ = 0;
};

}  // namespace headrace::formats
