#pragma once

#include "formats/source.h"
#include "headrace/read_options.h"
#include "storage/cache/indexes.h"
#include "storage/listing/file_set.h"

namespace headrace::formats {

struct LakeTable;

/// Where the rows of a block start.
struct BlockOrigin {
  std::string_view path;  ///< It is valid as long as the source is.
  int64_t first_row = 0;
};

struct ParquetRows {
  SourcePtr source;  ///< It has a block for each row group.

  /// Whether the filters must still be tested on each row. If not, folders have settled them.
  bool needs_filter = false;

  std::vector<BlockOrigin> origins;
};

/// Works like `storage::find_files`, but passes over a README and the like.
storage::FileSet find_parquet_files(const std::vector<std::string>& paths,
                                    const StorageOptions& options);

/// Leaves out the partitions and row groups that cannot pass the filters. The footers of all other
/// partitions are read and checked here. With `lake`, its log gives the columns and partitions.
ParquetRows open_parquet(const storage::FileSet& files, const ParquetOptions& options,
                         storage::Indexes& indexes, const LakeTable* lake = nullptr);

}  // namespace headrace::formats
