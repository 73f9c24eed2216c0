#pragma once

#include <memory>

#include "headrace/storage_options.h"
#include "storage/file_system.h"

namespace headrace::storage {

/// Returns a file system for S3 or a compatible store, for paths of the form "s3://bucket/key". It
/// tries each call once, and throws the errors that `with_retries` looks for. Folder markers are
/// not listed.
std::shared_ptr<const FileSystem> s3_file_system(const StorageOptions& options);

}  // namespace headrace::storage
