#pragma once

#include "formats/source.h"
#include "headrace/read_options.h"
#include "storage/cache/indexes.h"
#include "storage/listing/file_set.h"

namespace headrace::formats {

struct ParquetRows {
  SourcePtr source;  ///< It has a block for each row group.

  /// Whether the filters must still be tested on each row. If not, folders have settled them.
  bool needs_filter = false;
};

/// Works like `storage::find_files`, but passes over a README and the like.
storage::FileSet find_parquet_files(const std::vector<std::string>& paths,
                                    const StorageOptions& options);

/// Leaves out the partitions and row groups that cannot pass the filters. The footers of all other
/// partitions are read and checked here.
ParquetRows open_parquet(const storage::FileSet& files, const ParquetOptions& options,
                         storage::Indexes& indexes);

}  // namespace headrace::formats
