#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "storage/listing/file_set.h"

namespace headrace::formats {

/// Returns each of `endings` alone, and followed by that of each compression.
std::vector<std::string> with_compressions(const std::vector<std::string_view>& endings);

/// Expands paths as `find_files` does, and brace patterns too. Of the files in folders and globs it
/// takes those with one of `endings`, in any case and perhaps compressed, or else all. It warns if
/// it passes over a file that might be data.
storage::FileSet find_text_files(const std::vector<std::string>& patterns,
                                 const std::vector<std::string_view>& endings,
                                 const StorageOptions& storage);

}  // namespace headrace::formats
