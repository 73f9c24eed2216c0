#pragma once

#include <string>
#include <vector>

#include "formats/source.h"
#include "storage/listing/file_set.h"

namespace headrace::formats {

/// `paths` names the file of the images, and then perhaps the file of the labels.
storage::FileSet find_idx_files(const std::vector<std::string>& paths,
                                const StorageOptions& storage);

/// IDX files, plain or gzip, as one block: the column "image" and, from a second file, "label".
SourcePtr open_idx(const storage::FileSet& files);

}  // namespace headrace::formats
