#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "formats/simple/file_source.h"

namespace headrace::formats {

/// torchvision's endings, which decide the rows. A file's content decides how it is decoded.
inline constexpr std::array<std::string_view, 9> kImageEndings = {
    ".jpg", ".jpeg", ".png", ".webp", ".bmp", ".ppm", ".pgm", ".tiff", ".tif"};

struct ImageFolder {
  storage::FileListPtr files;
  std::vector<std::string> classes;
};

/// Returns true if `root` is a folder, and false if it is a glob. Throws if it is neither.
bool is_image_folder(const storage::FileSystem& system, const std::string& root);

/// Lists the images under `root`, in the order of torchvision's ImageFolder. If `classes` is empty,
/// the classes are all folders in `root`, sorted, unless none of them holds an image.
ImageFolder find_images(const storage::FileSystem& system, const std::string& root,
                        const std::vector<std::string>& classes);

/// Lists the images that files, folders and globs give, as `select_files` does.
storage::FileListPtr select_images(const storage::FileSystem& system,
                                   const std::vector<std::string>& paths);

/// The columns are "image", with the file's bytes, "label", with the index of its top folder among
/// the classes, and "path". Without classes there is no label, and `root` is not used.
OpenFiles open_images(const std::shared_ptr<const storage::FileSystem>& system,
                      const std::string& root, const ImageFolder& found, bool with_paths);

}  // namespace headrace::formats
