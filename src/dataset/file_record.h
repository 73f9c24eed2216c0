#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "dataset/plan.h"

// A record of a dataset's files, by which a run resumes after other files were added.
namespace headrace::dataset {

/// Lists the files of each reader of the plan. It is empty if the plan reads no files.
std::string record_files(const Plan& plan);

struct Restricted {
  Dataset dataset;
  int64_t ignored_files;
};

/// Makes the dataset again, on the recorded files alone. Throws DataError if it lacks one of them.
Restricted restrict_to_record(const Plan& plan, std::string_view bytes);

}  // namespace headrace::dataset
