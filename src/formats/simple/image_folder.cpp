#include "formats/simple/image_folder.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "core/fail.h"
#include "core/lower_case.h"
#include "formats/io/split_names.h"
#include "formats/passed_over.h"
#include "formats/simple/file_selection.h"
#include "headrace/warning.h"

namespace headrace::formats {
namespace {

std::string_view file_ending(std::string_view name) {
  return name.substr(std::min(name.rfind('.'), name.size()));
}

constexpr std::string_view kImageEndingsInWords =
    ".jpg, .jpeg, .png, .webp, .bmp, .ppm, .pgm, .tif or .tiff";

bool has_image_ending(std::string_view name) {
  return std::ranges::count(kImageEndings, lower_case(std::string(file_ending(name)))) > 0;
}

/// These images are no rows, as they are none in torchvision, but the user is told of them.
bool has_other_image_ending(std::string_view name) {
  constexpr std::array<std::string_view, 9> kEndings = {".gif", ".avif", ".heic", ".heif", ".jfif",
                                                        ".jpe", ".jxl",  ".jp2",  ".dcm"};
  return std::ranges::count(kEndings, lower_case(std::string(file_ending(name)))) > 0;
}

void remove_other_images(storage::FolderListing& folder, PassedOver& others) {
  size_t kept = 0;
  for (int64_t i = 0; i < folder.size(); ++i) {
    if (has_other_image_ending(folder.name(i))) {
      others.add(fmt::format("{}/{}", folder.path, folder.name(i)));
      continue;
    }
    if (!folder.stamps.empty()) folder.stamps[kept] = folder.stamps[i];
    folder.starts[kept++] = folder.starts[i];
  }
  folder.starts.resize(kept);
  if (!folder.stamps.empty()) folder.stamps.resize(kept);
}

void warn_of_other_images(const PassedOver& others) {
  if (others.count == 0) return;
  warn(fmt::format(
      "read_images passes over images with endings that it does not take: {}. A glob that ends "
      "in .gif, .jfif or .jpe reads those; convert the others to JPEG or PNG, or get their bytes "
      "with read_files()",
      others.names()));
}

struct LabelledFolder {
  storage::FolderListing listing;
  int64_t label = 0;

  /// The order of Python's sorted `os.walk` over each class.
  [[nodiscard]] auto sort_key() const { return std::tie(label, listing.path); }
};

using Labels = std::map<std::string, int64_t, std::less<>>;

/// Empty for `root` itself.
std::string_view path_below(const std::string& root, const storage::FolderListing& folder) {
  const size_t prefix = root == "/" ? 1 : root.size() + 1;
  // An object's key may have doubled slashes.
  const size_t start = folder.path.find_first_not_of('/', prefix);
  return std::string_view(folder.path).substr(std::min(start, folder.path.size()));
}

std::string_view top_folder(const std::string& root, const storage::FolderListing& folder) {
  const std::string_view relative = path_below(root, folder);
  return relative.substr(0, relative.find('/'));
}

/// There are none if no folder holds an image, as in a flat folder with its annotations below it.
std::vector<std::string> class_folders(const std::vector<storage::FolderListing>& folders,
                                       const std::string& root) {
  std::vector<std::string> names;
  bool hold_images = false;
  for (const storage::FolderListing& folder : folders) {
    const std::string_view top = top_folder(root, folder);
    if (top.empty() || top == "__MACOSX") continue;
    hold_images = hold_images || folder.size() > 0;
    if (top == path_below(root, folder)) names.emplace_back(top);
  }
  if (!hold_images) return {};
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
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

/// Whether it is a name such as "val", "train2017", "test_set" or "masks".
bool names_a_part(const std::string& folder) {
  constexpr auto kOtherParts =
      std::to_array<std::string_view>({"trainval", "images", "masks", "labels", "annotations"});
  std::string word = lower_case(folder);
  std::erase_if(word,
                [](char c) { return (c >= '0' && c <= '9') || c == '_' || c == '-' || c == ' '; });
  const auto is_named = [&](std::string_view part) {
    if (!word.starts_with(part)) return false;
    const std::string rest = word.substr(part.size());
    return rest.empty() || rest == "set" || rest == "data" || rest == "images" || rest == "masks";
  };
  return std::ranges::any_of(kTrainingWords, is_named) ||
         std::ranges::any_of(kHeldOutWords, is_named) || std::ranges::any_of(kOtherParts, is_named);
}

/// One such name among others is likely to be a class, as "train" is among vehicles.
void warn_of_parts_as_classes(const std::vector<std::string>& classes, const std::string& root) {
  std::vector<std::string> parts;
  std::ranges::copy_if(classes, std::back_inserter(parts), names_a_part);
  if (parts.empty() || (parts.size() == 1 && classes.size() > 1)) return;
  warn(fmt::format(
      "read_images labels the images in '{0}' by the folders '{1}', which look like parts of a "
      "data set and not like classes. Read one part, as with read_images('{0}/{2}'); if they "
      "are classes, name them in classes=",
      root, fmt::join(parts, "', '"), parts.front()));
}

std::vector<LabelledFolder> label_folders(std::vector<storage::FolderListing> folders,
                                          const std::string& root, const Labels& labels) {
  std::vector<LabelledFolder> chosen;
  int64_t loose = 0;
  std::set<std::string> unlisted;
  for (storage::FolderListing& folder : folders) {
    if (folder.size() == 0) continue;
    const std::string_view top = top_folder(root, folder);
    if (top.empty()) {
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
        "into class folders, or leave classes out to read the images without labels",
        root, loose);
  }
  if (loose > 0 && !labels.empty()) {
    warn(
        fmt::format("{} images lie in '{}' itself, in no class folder, and are left out. To read "
                    "all images without labels, give the glob '{}/**'",
                    loose, root, root));
  }
  if (!chosen.empty()) {
    warn_of_classes(unlisted, root, "these folders are not among the classes, and are left out");
  }
  std::ranges::sort(chosen, {}, &LabelledFolder::sort_key);
  return chosen;
}

}  // namespace

bool is_image_folder(const storage::FileSystem& system, const std::string& root) {
  const auto info = system.stat(root);
  if (!info && root.find_first_of("*?[") != std::string::npos) return false;
  if (!info) fail<NotFoundError>("'{}' does not exist", root);
  if (!info->folder) {
    fail<ArgumentError>("'{}' is a file; read_images takes a folder, a glob, or a list of files",
                        root);
  }
  return true;
}

ImageFolder find_images(const storage::FileSystem& system, const std::string& root,
                        const std::vector<std::string>& classes) {
  std::vector<storage::FolderListing> all = storage::list_folders(
      system, root,
      [](std::string_view name) { return has_image_ending(name) || has_other_image_ending(name); });
  const Labels given = number_classes(classes);
  PassedOver others;
  PassedOver unwanted;
  for (storage::FolderListing& folder : all) {
    const bool wanted = given.empty() || given.contains(top_folder(root, folder));
    remove_other_images(folder, wanted ? others : unwanted);
  }
  warn_of_other_images(others);
  const std::vector<std::string> names = classes.empty() ? class_folders(all, root) : classes;
  std::vector<LabelledFolder> chosen = label_folders(std::move(all), root, number_classes(names));
  if (chosen.empty()) {
    fail<NotFoundError>("the folder '{}' is empty of images ({}){}", root, kImageEndingsInWords,
                        classes.empty() ? "" : " in the given classes");
  }
  warn_of_empty_classes(chosen, names, root);
  if (classes.empty()) warn_of_parts_as_classes(names, root);
  auto files = std::make_shared<storage::FileList>();
  for (LabelledFolder& folder : chosen) files->folders.push_back(std::move(folder.listing));
  return {std::move(files), names};
}

storage::FileListPtr select_images(const storage::FileSystem& system,
                                   const std::vector<std::string>& paths) {
  PassedOver others;
  const auto choose = [&](std::string_view given, std::string_view file) {
    // A glob such as "*.jfif" asks for that ending.
    const std::string_view ending = file_ending(file);
    if (has_image_ending(file) || (!ending.empty() && ending == file_ending(given))) return true;
    if (has_other_image_ending(file)) others.add(file);
    return false;
  };
  storage::FileListPtr files = select_files(system, paths, choose);
  warn_of_other_images(others);
  if (files->folders.empty())
    fail<NotFoundError>("'{}' gives no images ({})", paths.front(), kImageEndingsInWords);
  return files;
}

OpenFiles open_images(const std::shared_ptr<const storage::FileSystem>& system,
                      const std::string& root, const ImageFolder& found, bool with_paths) {
  std::vector<FileColumn> columns = {{"image", FileColumn::Holds::kContent}};
  std::vector<int64_t> labels;
  if (!found.classes.empty()) {
    columns.push_back({"label", FileColumn::Holds::kLabel});
    const Labels numbers = number_classes(found.classes);
    for (const storage::FolderListing& folder : found.files->folders) {
      const auto label = numbers.find(top_folder(root, folder));
      if (label == numbers.end())
        fail<DataError>("the dataset's plan is damaged: it lists images that are in no class");
      labels.push_back(label->second);
    }
  }
  if (with_paths) columns.push_back({"path", FileColumn::Holds::kPath});
  return open_files(system, found.files, columns, std::move(labels));
}

}  // namespace headrace::formats
