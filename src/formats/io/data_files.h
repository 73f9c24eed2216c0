#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "storage/listing/file_set.h"

namespace headrace::formats {

/// Returns `files` without the notes that people keep beside their data, such as a README. A note
/// is known by its name, and by first bytes that `starts_as_data` refuses. So a data file stays,
/// whatever its name and however damaged it is, and so does each file that `paths` names itself.
storage::FileSet without_notes(const storage::FileSet& files, const std::vector<std::string>& paths,
                               bool (*starts_as_data)(std::string_view start));

}  // namespace headrace::formats
