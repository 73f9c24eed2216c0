#pragma once

#include <string>
#include <vector>

#include "formats/source.h"
#include "headrace/read_options.h"

namespace headrace::formats {

/// WebDataset's tar files, with a block for each. A path may be a brace pattern too.
SourcePtr open_webdataset(const std::vector<std::string>& paths, const WebDatasetOptions& options);

}  // namespace headrace::formats
