#pragma once

#include "formats/source.h"
#include "headrace/read_options.h"
#include "storage/listing/file_set.h"

namespace headrace::formats {

/// Parquet files, with a block for each row group. The footers of all partitions that `filters` may
/// keep are read and checked here, and so are the columns that they test.
SourcePtr open_parquet(const storage::FileSet& files, const ParquetOptions& options);

}  // namespace headrace::formats
