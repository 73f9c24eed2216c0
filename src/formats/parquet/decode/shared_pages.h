#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <typeindex>
#include <vector>

#include "core/thread/fork_guard.h"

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

/// The `SharedPages` of the row groups that are being read. Thread-safe.
class SharedRowGroups {
 public:
  /// Returns null in a forked child, where a thread of the parent may hold any of the locks.
  std::shared_ptr<SharedPages> pages_of(int64_t row_group);

 private:
  ForkGuard guard_;
  std::mutex mutex_;
  std::map<int64_t, std::weak_ptr<SharedPages>> open_;
};

}  // namespace headrace::formats
