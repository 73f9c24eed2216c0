#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/source.h"
#include "storage/file_system.h"
#include "storage/listing/file_list.h"

namespace headrace::formats {

struct ImageFolder {
  storage::FileListPtr files;
  std::vector<std::string> classes;
};

/// Throws unless `root` is a folder.
void check_image_root(const storage::FileSystem& system, const std::string& root);

/// Lists the images under `root`, in the order of torchvision's ImageFolder. If `classes` is empty,
/// the classes are all folders in `root`, sorted.
ImageFolder find_images(const storage::FileSystem& system, const std::string& root,
                        const std::vector<std::string>& classes);

struct OpenImages {
  SourcePtr source;
  std::string stamp;  ///< See `FileTree::Survey`.
  std::string identity;
};

/// The columns are "image", with the file's bytes, and "label", with the index of its top folder
/// among the classes. Without classes there is no label. Each file is a block.
OpenImages open_images(const std::shared_ptr<const storage::FileSystem>& system,
                       const std::string& root, const ImageFolder& found);

}  // namespace headrace::formats
