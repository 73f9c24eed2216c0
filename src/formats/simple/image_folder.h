#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/source.h"
#include "headrace/storage_options.h"

namespace headrace::formats {

struct ImageFolder {
  std::shared_ptr<const Source> source;
  std::vector<std::string> classes;
};

/// The images under `root`, in torchvision's ImageFolder order: columns "image" (the file's bytes)
/// and "label" (the index of its top folder among `classes`, or among all, sorted, if that is
/// empty). Images that lie in `root` itself, with no class folder beside them, have no label.
/// Each file is a block.
ImageFolder open_image_folder(const std::string& root, const std::vector<std::string>& classes,
                              const StorageOptions& storage);

}  // namespace headrace::formats
