#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/source.h"
#include "storage/cache/indexes.h"
#include "storage/listing/file_set.h"

namespace headrace::formats {

/// A pattern is a file, a folder, a glob or a brace pattern.
storage::FileSet find_tar_shards(const std::vector<std::string>& patterns,
                                 const StorageOptions& storage);

/// WebDataset's tar files, with a block for each.
SourcePtr open_webdataset(const storage::FileSet& shards,
                          const std::optional<std::vector<std::string>>& columns,
                          storage::Indexes& indexes);

}  // namespace headrace::formats
