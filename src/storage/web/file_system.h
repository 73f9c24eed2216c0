#pragma once

#include <memory>

#include "headrace/storage_options.h"
#include "storage/file_system.h"

namespace headrace::storage {

/// Returns a file system for URLs of HTTP and HTTPS on any hosts. It cannot list. It tries each
/// call once, and throws the errors that `with_retries` looks for.
std::shared_ptr<const FileSystem> web_file_system(const StorageOptions& options);

}  // namespace headrace::storage
