#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "headrace/cache.h"
#include "storage/cache/entry.h"
#include "storage/local/file_lock.h"

namespace headrace::storage {

/// A folder of immutable entries that all of a user's processes on one host share. An entry appears
/// whole or not at all, and is never evicted while it is open.
class HostCache {
 public:
  /// Opens the cache that the environment variables describe, and makes its folder. Throws IoError
  /// if it cannot.
  HostCache();

  /// Returns the folder that the constructor would use.
  static std::string location();

  [[nodiscard]] const std::string& folder() const { return folder_; }
  [[nodiscard]] int64_t limit_bytes() const { return limit_bytes_; }

  /// Returns the entry for `key`, which is 32 hexadecimal digits. If it is missing, one process
  /// builds it while the others wait. Throws NoSpaceError if eviction cannot make room.
  [[nodiscard]] CacheEntry open_or_build(const std::string& key, const std::string& description,
                                         const BuildEntry& build) const;

  /// Returns nothing if the entry is missing.
  [[nodiscard]] std::optional<CacheEntry> open(const std::string& key) const;

  /// Returns the path of the `FileLock` called `name`. The name must start with a key.
  [[nodiscard]] std::string lock_path(const std::string& name) const;

  /// Returns the names of the locks that are held now, and removes the files of the others.
  [[nodiscard]] std::vector<std::string> held_locks() const;

  /// Lists the entries, the least recently used first.
  [[nodiscard]] std::vector<CacheEntryInfo> entries() const;

  /// Removes an entry unless it is in use, and returns whether it is gone.
  [[nodiscard]] bool evict(const std::string& key) const;

 private:
  [[nodiscard]] std::string entry_path(const std::string& key) const;
  void make_room(const FileLock& lock, const std::string& key, int64_t bytes) const;

  std::string folder_;
  int64_t limit_bytes_;
};

}  // namespace headrace::storage
