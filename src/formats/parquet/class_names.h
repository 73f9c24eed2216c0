#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "storage/listing/file_set.h"

namespace headrace::formats {

/// The names of each `ClassLabel` among Hugging Face's features, by the column's dotted name.
using ClassNames = std::map<std::string, std::vector<std::string>>;

/// Takes a schema's "huggingface" metadata, or a dataset_info.json. Malformed text has no names.
ClassNames class_names_in(std::string_view json);

/// Reads the dataset_info.json in the files' common folder, if there is one that may be read.
ClassNames class_names_beside(const storage::FileSet& files);

}  // namespace headrace::formats
