#include "dataset/readers/file_reader.h"

#include "core/fail.h"
#include "formats/io/brace_pattern.h"
#include "formats/io/split_names.h"
#include "storage/web/address.h"

namespace headrace::dataset {

void resolve_paths(std::vector<std::string>& paths, StorageOptions& storage) {
  if (paths.empty()) return;
  for (std::string& path : paths) path = storage::absolute_path(path);
  // A web server cannot list its files, so every reader needs braces to name them.
  if (storage::is_web_path(paths.front())) paths = formats::expand_all_braces(paths);
  storage::pin_paths(paths, storage);
}

storage::FileSet reader_files(Plan& plan, std::vector<std::string>& paths,
                              storage::FileListPtr& files, StorageOptions& storage,
                              const std::function<storage::FileSet(const std::vector<std::string>&,
                                                                   const StorageOptions&)>& find,
                              bool has_partitions) {
  resolve_paths(paths, storage);
  storage::FileSet found = storage::pin_files(files, storage, [&] {
    storage::FileSet listed = find(paths, storage);
    formats::warn_of_joined_splits(listed, paths, has_partitions);
    return listed;
  });
  plan.set_stamp(found.stamp(), found.identity());
  return found;
}

void check_columns_option(const std::optional<std::vector<std::string>>& columns) {
  if (columns && columns->empty()) fail<ArgumentError>("columns is empty");
}

}  // namespace headrace::dataset
