#include "dataset/readers/file_reader.h"

#include "core/fail.h"
#include "formats/io/split_names.h"

namespace headrace::dataset {

storage::FileSet reader_files(Plan& plan, std::vector<std::string>& paths,
                              storage::FileListPtr& files, const StorageOptions& storage,
                              const std::function<storage::FileSet(const std::vector<std::string>&,
                                                                   const StorageOptions&)>& find,
                              bool has_partitions) {
  for (std::string& path : paths) path = storage::absolute_path(path);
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
