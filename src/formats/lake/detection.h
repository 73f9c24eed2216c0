#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "storage/listing/file_set.h"

// The folder of a Delta or Iceberg table also holds dead rows, which only its log tells apart.
namespace headrace::formats {

/// Like `storage::find_files`, but it warns if the files belong to such a table. On a remote system
/// it asks about the folders of the first file and of the last, with a few requests.
storage::FileSet find_plain_parquet(const std::vector<std::string>& paths,
                                    const StorageOptions& options);

/// Does the work of `detect_lake_format`, for an absolute path.
std::optional<std::string_view> lake_format_at(const storage::FileSystem& system,
                                               const std::string& path);

/// Throws a DataError that names the table if its metadata is among `files`.
void refuse_iceberg_metadata(const storage::FileSet& files);

}  // namespace headrace::formats
