#include "storage/local/file_region.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "core/fail.h"

namespace headrace::storage {

std::optional<FileRegion> share_mapping(const Buffer& memory, std::vector<FileDescriptor>& held) {
  const auto address = reinterpret_cast<uintptr_t>(memory.data());
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    uintptr_t begin = 0;
    uintptr_t end = 0;
    char dash = 0;
    int64_t offset = 0;
    ino_t inode = 0;
    std::string access;
    std::string device;
    std::string path;
    std::istringstream fields(line);
    fields >> std::hex >> begin >> dash >> end >> access >> offset >> device >> std::dec >> inode;
    // A private mapping may have been written to, and then differs from its file.
    if (address < begin || address + memory.size() > end || !access.ends_with('s')) continue;
    std::getline(fields >> std::ws, path);
    std::optional<FileDescriptor> file = FileDescriptor::try_open(path, O_RDONLY);
    struct stat status{};
    if (!file || fstat(file->number(), &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_ino != inode)
      break;
    return FileRegion{
        fmt::format("/proc/{}/fd/{}", getpid(), held.emplace_back(std::move(*file)).number()),
        offset + static_cast<int64_t>(address - begin), memory.size()};
  }
  return std::nullopt;
}

Buffer map_region(const FileRegion& region) {
  const FileDescriptor file = FileDescriptor::open(region.path, O_RDONLY);
  const int64_t end = region.offset + region.bytes;
  if (file.size() < end) fail<DataError>("the file of a memory-mapped array has become shorter");
  void* const start = mmap(nullptr, end, PROT_READ, MAP_SHARED, file.number(), 0);
  if (start == MAP_FAILED) fail_system_call("map", region.path);
  const std::shared_ptr<std::byte> mapping(static_cast<std::byte*>(start),
                                           [end](std::byte* data) { munmap(data, end); });
  return Buffer(mapping, end).slice(region.offset, region.bytes);
}

}  // namespace headrace::storage
