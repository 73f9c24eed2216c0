#pragma once

#include <string>
#include <variant>

#include "headrace/job.h"
#include "headrace/search.h"
#include "headrace/storage_options.h"

namespace headrace {

/// Returns the result of the run or search in `folder`, which may still be running. It takes no
/// lock and writes nothing, and it reads only journals and manifests. What is damaged gives a
/// warning. Throws NotFoundError if the folder has no journal.
///
/// No returned `value` is stored, and a loaded trial has no `point`. A run that has not ended has
/// the state "unfinished".
std::variant<FitResult, SearchResult> load(const std::string& folder,
                                           const StorageOptions& storage = {});

}  // namespace headrace
