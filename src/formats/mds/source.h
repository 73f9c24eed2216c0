#pragma once

#include <string>
#include <vector>

#include "formats/source.h"
#include "headrace/read_options.h"

namespace headrace::formats {

/// Mosaic's MDS, with a block for each shard. A path is an index.json or its folder, or a glob.
SourcePtr open_mds(const std::vector<std::string>& paths, const MdsOptions& options);

}  // namespace headrace::formats
