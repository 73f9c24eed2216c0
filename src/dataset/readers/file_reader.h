#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dataset/plan.h"
#include "headrace/inspect.h"

namespace headrace::dataset {

/// How `detect_format` knows the files of one reader.
struct FileFormat {
  Format format;
  std::string_view name;
  std::vector<std::string> endings;  ///< In lower case.

  /// Takes a file's path and up to 512 of its first bytes. It is asked if no ending is known.
  bool (*recognizes)(std::string_view path, std::string_view start);

  Dataset (*read)(const std::string& path);
};

/// Makes `paths` absolute, expands the braces of URLs, and calls `storage::pin_paths`.
void resolve_paths(std::vector<std::string>& paths, StorageOptions& storage);

/// Resolves `paths`, and returns the files that `find` gives for them. If the reader has its
/// `files` already, it returns those. `has_partitions` says that its folders can give columns.
storage::FileSet reader_files(Plan& plan, std::vector<std::string>& paths,
                              storage::FileListPtr& files, StorageOptions& storage,
                              const std::function<storage::FileSet(const std::vector<std::string>&,
                                                                   const StorageOptions&)>& find,
                              bool has_partitions = false);

void check_columns_option(const std::optional<std::vector<std::string>>& columns);

}  // namespace headrace::dataset
