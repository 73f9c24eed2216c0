#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/source.h"
#include "storage/file_system.h"
#include "storage/listing/file_list.h"

namespace headrace::formats {

struct FileColumn {
  enum class Holds : uint8_t { kContent, kPath, kLabel };

  std::string name;
  Holds holds = Holds::kContent;
};

struct OpenFiles {
  SourcePtr source;
  std::string stamp;  ///< See `FileTree::Survey`.
  std::string identity;
};

/// A source with a row, and a block, for each file. `labels` has one for each folder of `files`, if
/// a column holds them.
OpenFiles open_files(std::shared_ptr<const storage::FileSystem> system, storage::FileListPtr files,
                     const std::vector<FileColumn>& columns, std::vector<int64_t> labels = {});

}  // namespace headrace::formats
