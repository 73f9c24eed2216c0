#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/source.h"
#include "storage/file_set.h"

namespace headrace {

/// Parquet files, with a block for each row group. Every footer is read and checked here. The
/// first file gives the columns, unless `columns` names them; other files are matched by name.
std::shared_ptr<const Source> open_parquet(FileSet files,
                                           const std::optional<std::vector<std::string>>& columns);

}  // namespace headrace
