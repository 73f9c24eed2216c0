#pragma once

#include <memory>
#include <string>
#include <vector>

#include "headrace/storage_options.h"
#include "storage/file_system.h"

namespace headrace::storage {

/// Returns a file system for datasets on the Hugging Face Hub. It tries each call once, and throws
/// the errors that `with_retries` looks for.
std::shared_ptr<const FileSystem> hub_file_system(const StorageOptions& options);

/// Replaces the revision of each path by the commit that it names now.
void pin_hub_revisions(std::vector<std::string>& paths, StorageOptions& options);

}  // namespace headrace::storage
