#pragma once

#include <memory>

#include "storage/file_system.h"

namespace headrace::storage {

enum class Durability : uint8_t {
  kCached,   ///< A committed file outlasts its process.
  kFlushed,  ///< It outlasts a power cut too.
};

/// Who may read the files and folders that are made.
enum class Access : uint8_t {
  kByUmask,
  kOwner,
};

/// The machine's own files. Links are followed; a link back to a folder above is passed over.
std::shared_ptr<const FileSystem> local_file_system(Durability durability = Durability::kCached,
                                                    Access access = Access::kByUmask);

}  // namespace headrace::storage
