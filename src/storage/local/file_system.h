#pragma once

#include <memory>

#include "storage/file_system.h"

namespace headrace::storage {

enum class Durability : uint8_t {
  kCached,   ///< A committed file survives the end of its process.
  kFlushed,  ///< It survives a power cut too.
};

/// Who may read the files and folders that are made.
enum class Access : uint8_t {
  kByUmask,
  kOwner,
};

/// Returns this machine's file system. It follows symbolic links, but skips one that leads back to
/// a parent folder.
std::shared_ptr<const FileSystem> local_file_system(Durability durability = Durability::kCached,
                                                    Access access = Access::kByUmask);

}  // namespace headrace::storage
