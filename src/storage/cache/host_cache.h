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
  /// The cache that the environment describes. Makes its folder; throws IoError if it cannot.
  HostCache();

  /// Where that would be.
  static std::string location();

  [[nodiscard]] const std::string& folder() const { return folder_; }
  [[nodiscard]] int64_t limit_bytes() const { return limit_bytes_; }

  /// The entry for `key`, which is 32 hexadecimal digits. Of the processes that find it missing,
  /// one builds it and the rest wait. Throws NoSpaceError if eviction cannot make room.
  [[nodiscard]] CacheEntry open_or_build(const std::string& key, const std::string& description,
                                         const BuildEntry& build) const;

  /// The path of the `FileLock` called `name`, which starts with a key.
  [[nodiscard]] std::string claim_path(const std::string& name) const;

  /// The names of the claims that are held now. The files of the others are removed.
  [[nodiscard]] std::vector<std::string> held_claims() const;

  /// The least recently used first.
  [[nodiscard]] std::vector<CacheEntryInfo> entries() const;

  /// Removes an entry unless it is in use, and tells whether it is gone.
  [[nodiscard]] bool evict(const std::string& key) const;

 private:
  [[nodiscard]] std::string entry_path(const std::string& key) const;
  [[nodiscard]] std::optional<CacheEntry> open(const std::string& key) const;
  void make_room(const FileLock& claim, const std::string& key, int64_t bytes) const;

  std::string folder_;
  int64_t limit_bytes_;
};

}  // namespace headrace::storage
