#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/webdataset/tar_index.h"

namespace headrace::formats {

/// Warns of members that are part of no sample, and of files that seem to have been merged into one
/// sample by accident. `columns` are those that the user named.
void warn_of_lost_samples(const TarIndex& index, const std::string& title,
                          const std::optional<std::vector<std::string>>& columns);

}  // namespace headrace::formats
