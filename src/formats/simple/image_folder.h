#pragma once

#include <string>
#include <vector>

#include "formats/source.h"
#include "headrace/storage_options.h"
#include "storage/listing/file_list.h"

namespace headrace::formats {

struct ImageFolder {
  storage::FileListPtr files;
  std::vector<std::string> classes;
};

/// Lists the images under `root`, in the order of torchvision's ImageFolder. If `classes` is empty,
/// the classes are all folders in `root`, sorted.
ImageFolder find_images(const std::string& root, const std::vector<std::string>& classes,
                        const StorageOptions& storage);

struct OpenImages {
  SourcePtr source;
  std::string stamp;  ///< See `FileTree::Survey`.
};

/// The columns are "image", with the file's bytes, and "label", with the index of its top folder
/// among the classes. Without classes there is no label. Each file is a block.
OpenImages open_images(const std::string& root, const ImageFolder& found,
                       const StorageOptions& storage);

}  // namespace headrace::formats
