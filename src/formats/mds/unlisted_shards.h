#pragma once

#include <set>
#include <string>

#include "headrace/storage_options.h"
#include "storage/listing/file_set.h"

namespace headrace::formats {

/// Warns of shards that lie where the `indexes` keep theirs, but that none of them lists. `listed`
/// has the path of each listed shard's raw file.
void warn_of_unlisted_shards(const storage::FileSet& indexes, const std::set<std::string>& listed,
                             const StorageOptions& options);

}  // namespace headrace::formats
