#include "train/launch/huge_pages.h"

#include <sys/mman.h>

#include <cstdint>
#include <fstream>
#include <sstream>
#include <string>

#include "core/arithmetic.h"

namespace headrace::train {

void gather_into_huge_pages() {
  constexpr int kCollapse = 25;  // MADV_COLLAPSE, of Linux 6.1.
  constexpr int64_t kHugeBytes = 2 * kMiB;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::istringstream fields(line);
    int64_t begin = 0;
    int64_t end = 0;
    char dash = 0;
    std::string access;
    std::string skipped;
    std::string name;
    fields >> std::hex >> begin >> dash >> end >> access >> skipped >> skipped >> skipped >> name;
    if (access != "rw-p" || (!name.empty() && name != "[heap]")) continue;
    // This goes one huge page at a time, because the call stops at the first untouched one.
    for (int64_t page = round_up(begin, kHugeBytes); page + kHugeBytes <= end; page += kHugeBytes) {
      madvise(reinterpret_cast<void*>(page), kHugeBytes, kCollapse);  // NOLINT(*-int-to-ptr)
    }
  }
}

}  // namespace headrace::train
