#pragma once

#include <string>
#include <vector>

#include "storage/listing/file_set.h"

namespace headrace::formats {

/// Finds token files, with the .idx of each .bin that has one, in sorted order.
storage::FileSet find_token_files(const std::vector<std::string>& patterns,
                                  const StorageOptions& storage);

/// Returns the name of the .idx for a .bin, and the reverse. It is empty for any other name.
std::string partner_name(const std::string& path);

}  // namespace headrace::formats
