#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace headrace {

/// A range of this process's addresses, as /proc/self/maps lists it.
struct MemoryMapping {
  uintptr_t begin = 0;
  uintptr_t end = 0;
  std::string access;  ///< Such as "rw-p". It ends with 's' if the mapping is shared.
  int64_t file_offset = 0;
  uint64_t inode = 0;
  std::string path;  ///< It is empty for anonymous memory, or a name such as "[heap]".
};

std::vector<MemoryMapping> memory_mappings();

}  // namespace headrace
