#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "storage/listing/file_set.h"

namespace headrace::formats {

/// Whether a file with these first bytes may be an IPC file or stream, or a Feather file.
bool starts_as_arrow(std::string_view start);

/// Works like `storage::find_files`, but passes over a README and the like. In a folder of Hugging
/// Face's `datasets` it takes only the files of the rows, in their order, and it throws an
/// ArgumentError if they are of several splits.
storage::FileSet find_arrow_files(const std::vector<std::string>& paths,
                                  const StorageOptions& options);

}  // namespace headrace::formats
