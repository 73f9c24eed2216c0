#include "formats/simple/image_folder.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "core/fail.h"
#include "headrace/warning.h"
#include "storage/listing/file_tree.h"

namespace headrace::formats {
namespace {

/// torchvision's endings. Formats that cannot be decoded are listed too, so that they are an error
/// and not silently missing rows.
bool has_image_ending(std::string_view name) {
  constexpr std::array<std::string_view, 9> kEndings = {".jpg", ".jpeg", ".png",  ".webp", ".bmp",
                                                        ".ppm", ".pgm",  ".tiff", ".tif"};
  const std::string_view own = name.substr(std::min(name.rfind('.'), name.size()));
  return std::ranges::any_of(kEndings, [&](std::string_view ending) {
    return std::ranges::equal(own, ending, {}, [](char letter) {
      return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
    });
  });
}

struct LabelledFolder {
  storage::FolderListing listing;
  int64_t label = 0;

  /// The order of Python's sorted `os.walk` over each class.
  [[nodiscard]] auto sort_key() const { return std::tie(label, listing.path); }
};

class ImageFolderSource : public Source {
 public:
  ImageFolderSource(storage::FileTree files, std::vector<int64_t> labels,
                    storage::FileTree::Survey survey)
      : files_(std::move(files)), labels_(std::move(labels)) {
    const int64_t rows = files_.size();
    manifest_.row_bytes = survey.mean_bytes;
    manifest_.schema = {{.name = "image", .kind = Kind::kBytes}};
    manifest_.cell_bytes = {manifest_.row_bytes};
    if (!labels_.empty()) {
      manifest_.schema.push_back({.name = "label", .dtype = DType::kInt64});
      manifest_.cell_bytes.push_back(sizeof(int64_t));
    }
    manifest_.block_starts.resize(rows + 1);
    std::iota(manifest_.block_starts.begin(), manifest_.block_starts.end(), 0);
    manifest_.fingerprint = survey.fingerprint.add(rows).hex();
    manifest_.title = files_.title();
    manifest_.random_access = true;
    manifest_.remote = files_.remote();
  }

  void take(std::span<const int64_t> ids, std::span<const int> columns, std::span<Column> out,
            const BufferPool& pool) const override {
    for (size_t i = 0; i < columns.size(); ++i) {
      if (columns[i] == 0) {
        read_files(ids, out[i], pool);
      } else {
        std::ranges::transform(ids, out[i].values.as<int64_t>().begin(),
                               [&](int64_t id) { return labels_[files_.folder_of(id)]; });
      }
    }
  }

  [[nodiscard]] bool may_have_gaps(int /*column*/) const override { return false; }

  [[nodiscard]] std::string identity() const override {
    const auto label_hash = static_cast<int64_t>(hash_bytes(std::as_bytes(std::span(labels_))));
    return Fingerprint().add(files_.identity()).add(label_hash).hex();
  }

  [[nodiscard]] std::string locate(int64_t id) const override {
    return fmt::format("'{}'", files_.path(id));
  }

 private:
  void read_files(std::span<const int64_t> ids, Column& out, const BufferPool& pool) const {
    out = {};
    for (const int64_t id : ids) {
      const Buffer& bytes = out.owners.emplace_back(files_.read(id, pool));
      out.cells.emplace_back(bytes.as<std::byte>());
    }
  }

  storage::FileTree files_;
  std::vector<int64_t> labels_;  ///< Of each folder.
};

using Labels = std::map<std::string, int64_t, std::less<>>;

/// Empty for `root` itself.
std::string_view path_below(const std::string& root, const storage::FolderListing& folder) {
  const size_t prefix = root == "/" ? 1 : root.size() + 1;
  return std::string_view(folder.path).substr(std::min(prefix, folder.path.size()));
}

std::vector<std::string> class_folders(const std::vector<storage::FolderListing>& folders,
                                       const std::string& root) {
  std::vector<std::string> names;
  for (const storage::FolderListing& folder : folders) {
    const std::string_view name = path_below(root, folder);
    if (!name.empty() && name.find('/') == std::string_view::npos && name != "__MACOSX") {
      names.emplace_back(name);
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
  constexpr size_t kMaxListed = 10;
  const size_t listed = std::min(names.size(), kMaxListed);
  warn(
      fmt::format("in '{}', {}: '{}'{}", root, what,
                  fmt::join(names.begin(), std::next(names.begin(), listed), "', '"),
                  listed < names.size() ? fmt::format(" and {} more", names.size() - listed) : ""));
}

void warn_of_empty_classes(const std::vector<LabelledFolder>& folders,
                           const std::vector<std::string>& classes, const std::string& root) {
  if (classes.empty()) return;
  std::vector<bool> used(classes.size());
  for (const LabelledFolder& folder : folders) used[folder.label] = true;
  std::set<std::string> empty;
  for (size_t label = 0; label < classes.size(); ++label) {
    if (!used[label]) empty.insert(classes[label]);
  }
  warn_of_classes(empty, root, "these classes have no folder, or no image in it");
}

std::vector<LabelledFolder> label_folders(std::vector<storage::FolderListing> folders,
                                          const std::string& root, const Labels& labels) {
  std::vector<LabelledFolder> chosen;
  int64_t loose = 0;
  std::set<std::string> unlisted;
  for (storage::FolderListing& folder : folders) {
    if (folder.size() == 0) continue;
    const std::string_view relative = path_below(root, folder);
    const std::string_view top = relative.substr(0, relative.find('/'));
    if (relative.empty()) {
      loose += folder.size();
      if (labels.empty()) chosen.push_back({std::move(folder)});
    } else if (const auto found = labels.find(top); found != labels.end()) {
      chosen.push_back({std::move(folder), found->second});
    } else if (top != "__MACOSX") {
      unlisted.emplace(top);
    }
  }
  if (chosen.empty() && loose > 0) {
    fail<NotFoundError>(
        "the class folders of '{}' hold no images; its {} images lie beside them. Move the images "
        "into class folders, or remove the folders to read the images without labels",
        root, loose);
  }
  if (loose > 0 && !labels.empty()) {
    warn(fmt::format("{} images lie in '{}' itself, in no class folder, and are left out", loose,
                     root));
  }
  if (!chosen.empty()) {
    warn_of_classes(unlisted, root, "these folders are not among the classes, and are left out");
  }
  std::ranges::sort(chosen, {}, &LabelledFolder::sort_key);
  return chosen;
}

}  // namespace

void check_image_root(const storage::FileSystem& system, const std::string& root) {
  const auto info = system.stat(root);
  if (!info) fail<NotFoundError>("'{}' does not exist", root);
  if (!info->folder) {
    fail<ArgumentError>("'{}' is a file; read_images takes the folder that holds the class folders",
                        root);
  }
}

ImageFolder find_images(const storage::FileSystem& system, const std::string& root,
                        const std::vector<std::string>& classes) {
  std::vector<storage::FolderListing> all = storage::list_folders(system, root, has_image_ending);
  const std::vector<std::string> names = classes.empty() ? class_folders(all, root) : classes;
  std::vector<LabelledFolder> chosen = label_folders(std::move(all), root, number_classes(names));
  if (chosen.empty()) {
    fail<NotFoundError>("the folder '{}' is empty of images (.jpg, .jpeg, .png or .webp){}", root,
                        classes.empty() ? "" : " in the given classes");
  }
  warn_of_empty_classes(chosen, names, root);
  auto files = std::make_shared<storage::FileList>();
  for (LabelledFolder& folder : chosen) files->folders.push_back(std::move(folder.listing));
  return {std::move(files), names};
}

OpenImages open_images(const std::shared_ptr<const storage::FileSystem>& system,
                       const std::string& root, const ImageFolder& found) {
  const Labels numbers = number_classes(found.classes);
  std::vector<int64_t> labels;
  for (const storage::FolderListing& folder : found.files->folders) {
    const std::string_view relative = path_below(root, folder);
    const auto label = numbers.find(relative.substr(0, relative.find('/')));
    if (label != numbers.end()) labels.push_back(label->second);
  }
  if (!numbers.empty() && labels.size() != found.files->folders.size())
    fail<DataError>("the dataset's plan is damaged: it lists images that are in no class");
  storage::FileTree files(system, found.files);
  const storage::FileTree::Survey survey = files.survey();
  return {std::make_shared<ImageFolderSource>(std::move(files), std::move(labels), survey),
          survey.stamp, survey.identity};
}

}  // namespace headrace::formats
