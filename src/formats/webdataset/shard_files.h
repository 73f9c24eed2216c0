#pragma once

#include <string>
#include <vector>

#include "storage/listing/file_set.h"

namespace headrace::formats {

/// A pattern is a file, a folder, a glob or a brace pattern. It warns of files that look like
/// shards and are passed over, and of shards that are there in two forms.
storage::FileSet find_tar_shards(const std::vector<std::string>& patterns,
                                 const StorageOptions& storage);

}  // namespace headrace::formats
