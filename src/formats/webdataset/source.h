#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/source.h"
#include "storage/cache/indexes.h"
#include "storage/listing/file_set.h"

namespace headrace::formats {

/// WebDataset's tar files, with a block for each. If it `warns`, it says which samples seem to be
/// lost or merged.
SourcePtr open_webdataset(const storage::FileSet& shards,
                          const std::optional<std::vector<std::string>>& columns,
                          storage::Indexes& indexes, bool warns = false);

}  // namespace headrace::formats
