#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace headrace {

/// One entry of the host cache.
struct CacheEntryInfo {
  std::string key;
  std::string description;
  int64_t bytes = 0;
  int64_t last_used_ns = 0;  ///< Since 1970.
  bool in_use = false;
};

struct CacheInfo {
  std::string folder;
  int64_t limit_bytes = 0;
  std::vector<CacheEntryInfo> entries;  ///< The least recently used first.
};

/// The cache that HEADRACE_CACHE_DIR and HEADRACE_CACHE_SIZE describe.
CacheInfo inspect_cache();

/// Removes the entries that no process is using, and returns them. Other files are left alone.
std::vector<CacheEntryInfo> clear_cache();

}  // namespace headrace
