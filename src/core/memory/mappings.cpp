#include "core/memory/mappings.h"

#include <fstream>
#include <sstream>

namespace headrace {

std::vector<MemoryMapping> memory_mappings() {
  std::vector<MemoryMapping> mappings;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    MemoryMapping& mapping = mappings.emplace_back();
    char dash = 0;
    std::string device;
    std::istringstream fields(line);
    fields >> std::hex >> mapping.begin >> dash >> mapping.end >> mapping.access >>
        mapping.file_offset >> device >> std::dec >> mapping.inode;
    std::getline(fields >> std::ws, mapping.path);
  }
  return mappings;
}

}  // namespace headrace
