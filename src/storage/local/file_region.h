#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "headrace/buffer.h"
#include "headrace/fields.h"
#include "storage/local/file_descriptor.h"

namespace headrace::storage {

struct FileRegion {
  std::string path;
  int64_t offset = 0;
  int64_t bytes = 0;
};
HEADRACE_FIELDS(FileRegion, path, offset, bytes)

/// If `memory` is part of a shared mapping of a file, this opens that file and adds it to `held`.
/// The region names that descriptor, so other processes of this host can map it for as long as it
/// is held, even if the file is removed or replaced.
std::optional<FileRegion> share_mapping(const Buffer& memory, std::vector<FileDescriptor>& held);

/// Holds copies of buffers in one file in memory, which other processes of this host can map for
/// as long as this object lives.
class SharedCopies {
 public:
  /// Returns nothing if the system has no such files.
  std::optional<FileRegion> add(const Buffer& memory);

 private:
  std::optional<FileDescriptor> file_;
};

/// Maps the region read-only.
Buffer map_region(const FileRegion& region);

}  // namespace headrace::storage
