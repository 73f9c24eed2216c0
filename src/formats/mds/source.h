#pragma once

#include "formats/source.h"
#include "headrace/read_options.h"
#include "storage/listing/file_set.h"

namespace headrace::formats {

/// Mosaic's MDS, with a block for each shard.
SourcePtr open_mds(const storage::FileSet& indexes, const MdsOptions& options);

}  // namespace headrace::formats
