#pragma once

#include "headrace/inspect.h"
#include "storage/listing/file_set.h"

namespace headrace::dataset {

/// Throws a DataError that names the right reader if the files are plainly of another format than
/// `expected`. A reader calls it once it has failed, since a file's name proves nothing.
void refuse_other_format(const storage::FileSet& files, Format expected);

}  // namespace headrace::dataset
