#pragma once

#include <memory>
#include <optional>
#include <string>

#include "formats/source.h"
#include "headrace/storage_options.h"

namespace headrace::formats {

/// IDX files, plain or gzip, as one block: columns "image" and, if `labels` is given, "label".
std::shared_ptr<const Source> open_idx(const std::string& images,
                                       const std::optional<std::string>& labels,
                                       const StorageOptions& storage);

}  // namespace headrace::formats
