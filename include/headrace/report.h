#pragma once

#include <string>

#include "headrace/storage_options.h"

namespace headrace {

/// Returns one HTML page about the run or search in `folder`, which may still be running. The page
/// has no script and loads no other file. Throws NotFoundError if the folder has no journal.
std::string report_page(const std::string& folder, const StorageOptions& storage = {});

}  // namespace headrace
