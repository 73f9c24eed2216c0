#pragma once

#include <memory>

#include "headrace/storage_options.h"
#include "storage/file_system.h"

namespace headrace::storage {

/// Returns a file system for Google Cloud Storage, for paths of the form "gs://bucket/key". It
/// throws the errors that `with_retries` looks for. Folder markers are not listed.
std::shared_ptr<const FileSystem> gcs_file_system(const StorageOptions& options);

}  // namespace headrace::storage
