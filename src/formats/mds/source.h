#pragma once

#include "formats/source.h"
#include "headrace/read_options.h"
#include "storage/listing/file_set.h"

namespace headrace::formats {

struct OpenMds {
  SourcePtr source;
  std::string stamp;  ///< See `FileSet::stamp`. It covers the index files and the shards.
};

/// Mosaic's MDS, with a block for each shard. If it `warns`, it says which shards no index lists.
OpenMds open_mds(const storage::FileSet& indexes, const MdsOptions& options, bool warns = false);

}  // namespace headrace::formats
