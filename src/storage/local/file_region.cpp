#include "storage/local/file_region.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/fail.h"
#include "core/memory/mappings.h"

namespace headrace::storage {
namespace {

std::string path_for_other_processes(const FileDescriptor& file) {
  return fmt::format("/proc/{}/fd/{}", getpid(), file.number());
}

}  // namespace

std::optional<FileRegion> share_mapping(const Buffer& memory, std::vector<FileDescriptor>& held) {
  const auto address = reinterpret_cast<uintptr_t>(memory.data());
  for (const MemoryMapping& mapping : memory_mappings()) {
    if (address < mapping.begin || address + memory.size() > mapping.end) continue;
    // A private mapping may have been written to, and then differs from its file.
    if (!mapping.access.ends_with('s')) continue;
    std::optional<FileDescriptor> file = FileDescriptor::try_open(mapping.path, O_RDONLY);
    struct stat status{};
    if (!file || fstat(file->number(), &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_ino != mapping.inode)
      break;
    return FileRegion{path_for_other_processes(held.emplace_back(std::move(*file))),
                      mapping.file_offset + static_cast<int64_t>(address - mapping.begin),
                      memory.size()};
  }
  return std::nullopt;
}

std::optional<FileRegion> SharedCopies::add(const Buffer& memory) {
  if (!file_) {
    const int number = memfd_create("headrace-arrays", MFD_CLOEXEC);
    if (number < 0) return std::nullopt;
    file_.emplace(number, "the shared copy of a dataset's arrays");
  }
  constexpr int64_t kAlignment = 64;
  const int64_t offset = (file_->size() + kAlignment - 1) / kAlignment * kAlignment;
  file_->write(offset, memory.as<const std::byte>());
  return FileRegion{path_for_other_processes(*file_), offset, memory.size()};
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
