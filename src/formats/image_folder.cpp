#include "formats/image_folder.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "core/fail.h"
#include "headrace/warning.h"
#include "storage/file_set.h"

namespace headrace {
namespace {

/// torchvision's endings. Formats that cannot be decoded are listed too, so that they are an error
/// and not silently missing rows.
bool has_image_ending(std::string_view path) {
  constexpr std::array<std::string_view, 9> kEndings = {".jpg", ".jpeg", ".png",  ".webp", ".bmp",
                                                        ".ppm", ".pgm",  ".tiff", ".tif"};
  return std::ranges::any_of(kEndings, [&](std::string_view ending) {
    return path.size() > ending.size() &&
           std::ranges::equal(path.substr(path.size() - ending.size()), ending, {},
                              [](unsigned char letter) { return std::tolower(letter); });
  });
}

struct Image {
  FileInfo file;
  int64_t label = 0;

  /// Folder by folder, then by name, as Python's sorted `os.walk` goes.
  [[nodiscard]] auto sort_key() const {
    const std::string_view path = file.path;
    const size_t slash = path.rfind('/');
    return std::tuple(label, path.substr(0, slash), path.substr(slash));
  }
};

class ImageFolderSource : public Source {
 public:
  ImageFolderSource(FileSet files, std::vector<int64_t> labels)
      : files_(std::move(files)), labels_(std::move(labels)) {
    const int64_t rows = std::ssize(files_.files);
    int64_t bytes = 0;
    for (const FileInfo& file : files_.files) bytes += file.size;
    manifest_.row_bytes = divide_up(bytes, rows);
    manifest_.schema = {{.name = "image", .kind = Kind::kBytes}};
    manifest_.cell_bytes = {manifest_.row_bytes};
    if (!labels_.empty()) {
      manifest_.schema.push_back({.name = "label", .dtype = DType::kInt64});
      manifest_.cell_bytes.push_back(sizeof(int64_t));
    }
    manifest_.block_starts.resize(rows + 1);
    std::iota(manifest_.block_starts.begin(), manifest_.block_starts.end(), 0);
    manifest_.fingerprint = files_.fingerprint().add(rows).hex();
    manifest_.title = files_.title();
    manifest_.random_access = true;
    manifest_.remote = files_.file_system->remote();
  }

  void take(std::span<const int64_t> ids, std::span<const int> columns, std::span<Column> out,
            const BufferPool& pool) const override {
    for (size_t i = 0; i < columns.size(); ++i) {
      if (columns[i] == 0) {
        read_files(ids, out[i], pool);
      } else {
        std::ranges::transform(ids, out[i].values.as<int64_t>().begin(),
                               [&](int64_t id) { return labels_[id]; });
      }
    }
  }

  [[nodiscard]] std::string identity() const override {
    const auto label_hash = static_cast<int64_t>(hash_bytes(std::as_bytes(std::span(labels_))));
    return Fingerprint().add(files_.identity()).add(label_hash).hex();
  }

  [[nodiscard]] std::string locate(int64_t id) const override {
    return fmt::format("'{}'", files_.files[id].path);
  }

 private:
  void read_files(std::span<const int64_t> ids, Column& out, const BufferPool& pool) const {
    out = {};
    for (const int64_t id : ids) {
      const Buffer& bytes = out.owners.emplace_back(pool.allocate(files_.files[id].size));
      files_.open(id)->read(0, bytes.as<std::byte>());
      out.cells.emplace_back(bytes.as<std::byte>());
    }
  }

  FileSet files_;
  std::vector<int64_t> labels_;
};

using Labels = std::map<std::string, int64_t, std::less<>>;

std::vector<std::string> class_folders(const FileSystem& system, const std::string& root) {
  std::vector<std::string> names;
  for (const FileInfo& entry : system.list(root, /*recursive=*/false)) {
    std::string name = entry.path.substr(entry.path.rfind('/') + 1);
    if (entry.folder && !name.starts_with('.') && name != "__MACOSX") {
      names.push_back(std::move(name));
    }
  }
  std::ranges::sort(names);
  return names;
}

Labels number_classes(const std::vector<std::string>& classes) {
  Labels labels;
  for (const std::string& name : classes) {
    if (!labels.emplace(name, std::ssize(labels)).second) {
      fail<ArgumentError>("classes names '{}' twice", name);
    }
  }
  return labels;
}

void warn_of_classes(const std::set<std::string>& names, const std::string& root,
                     std::string_view what) {
  if (names.empty()) return;
  constexpr size_t kMostListed = 10;
  const size_t listed = std::min(names.size(), kMostListed);
  warn(
      fmt::format("in '{}', {}: '{}'{}", root, what,
                  fmt::join(names.begin(), std::next(names.begin(), listed), "', '"),
                  listed < names.size() ? fmt::format(" and {} more", names.size() - listed) : ""));
}

void warn_of_empty_classes(const std::vector<Image>& images,
                           const std::vector<std::string>& classes, const std::string& root) {
  if (classes.empty()) return;
  std::vector<bool> used(classes.size());
  for (const Image& image : images) used[image.label] = true;
  std::set<std::string> empty;
  for (size_t label = 0; label < classes.size(); ++label) {
    if (!used[label]) empty.insert(classes[label]);
  }
  warn_of_classes(empty, root, "these classes have no folder, or no image in it");
}

std::vector<Image> find_images(const FileSystem& system, const std::string& root,
                               const Labels& labels) {
  std::vector<Image> images;
  int64_t loose = 0;
  std::set<std::string> unlisted;
  for (FileInfo& file : system.list(root, /*recursive=*/true)) {
    const std::string_view relative = std::string_view(file.path).substr(root.size());
    if (!has_image_ending(relative) || relative.find("/.") != std::string_view::npos) continue;
    const size_t slash = relative.find('/', 1);
    if (slash == std::string_view::npos) {
      ++loose;
      if (labels.empty()) images.push_back({std::move(file)});
    } else if (const auto found = labels.find(relative.substr(1, slash - 1));
               found != labels.end()) {
      images.push_back({std::move(file), found->second});
    } else if (!relative.starts_with("/__MACOSX/")) {
      unlisted.emplace(relative.substr(1, slash - 1));
    }
  }
  if (images.empty() && loose > 0) {
    fail<NotFoundError>(
        "the class folders of '{}' hold no images; its {} images lie beside them. Move the images "
        "into class folders, or remove the folders to read the images without labels",
        root, loose);
  }
  if (loose > 0 && !labels.empty()) {
    warn(fmt::format("{} images lie in '{}' itself, in no class folder, and are left out", loose,
                     root));
  }
  if (!images.empty()) {
    warn_of_classes(unlisted, root, "these folders are not among the classes, and are left out");
  }
  std::ranges::sort(images, {}, &Image::sort_key);
  return images;
}

}  // namespace

ImageFolder open_image_folder(const std::string& root, const std::vector<std::string>& classes,
                              const StorageOptions& storage) {
  const auto system = file_system_for(root, storage);
  const auto info = system->stat(root);
  if (!info) fail<NotFoundError>("'{}' does not exist", root);
  if (!info->folder) {
    fail<ArgumentError>("'{}' is a file; read_images takes the folder that holds the class folders",
                        root);
  }
  const std::vector<std::string> names = classes.empty() ? class_folders(*system, root) : classes;
  std::vector<Image> images = find_images(*system, root, number_classes(names));
  if (images.empty()) {
    fail<NotFoundError>("the folder '{}' is empty of images (.jpg, .jpeg, .png or .webp){}", root,
                        classes.empty() ? "" : " in the given classes");
  }
  warn_of_empty_classes(images, names, root);
  std::vector<FileInfo> files;
  std::vector<int64_t> labels;
  files.reserve(images.size());
  for (Image& image : images) {
    files.push_back(std::move(image.file));
    if (!names.empty()) labels.push_back(image.label);
  }
  return {std::make_shared<ImageFolderSource>(FileSet(system, std::move(files)), std::move(labels)),
          names};
}

}  // namespace headrace
