#pragma once

#include <string>

#include "headrace/storage_options.h"

namespace headrace {

/// One HTML page about the run or search in `folder`, which may still be going on. It has no script
/// and loads nothing. Throws NotFoundError if the folder has no journal.
std::string report_page(const std::string& folder, const StorageOptions& storage = {});

}  // namespace headrace
