#include "core/fingerprint.h"
#include "dataset/logical/define_op.h"
#include "dataset/readers/file_reader.h"
#include "formats/simple/file_selection.h"
#include "formats/simple/image_folder.h"

namespace headrace::dataset {

struct ReadImages {
  std::string root;            ///< Empty for a list, and for a glob once its files are found.
  ImageFolderOptions options;  ///< Once the files are found, its classes are those that were used.
  storage::FileListPtr files;
  std::optional<std::vector<std::string>> list;  ///< Dropped once its files are found.

  static FileFormat format() {
    return {Format::kImages,
            "images",
            {formats::kImageEndings.begin(), formats::kImageEndings.end()},
            [](std::string_view /*path*/, std::string_view /*start*/) { return false; },
            [](const std::string& path) { return read_images(path); }};
  }

  void apply(Plan& plan) {
    // Every step uses this file system, which retries for longer once a request of its own worked.
    const auto system = find();
    const auto [source, stamp, identity] =
        formats::open_images(system, root, {files, options.classes}, options.paths);
    plan.classes = options.classes;
    plan.set_source(source);
    plan.set_stamp(stamp, identity);
    if (options.classes.empty()) return;
    auto label = std::make_shared<Node>(*plan.columns.at(1));
    plan.categories = label->lineage.categories = Fingerprint().add(to_cbor(options.classes)).hex();
    label->lineage.classes = std::make_shared<const std::vector<std::string>>(options.classes);
    // A filter by label must not be taken for one under other classes.
    label->signature += label->lineage.categories;
    plan.columns.at(1) = std::move(label);
  }

 private:
  /// Finds the files and the classes, unless they are pinned. Returns the files' system.
  std::shared_ptr<const storage::FileSystem> find() {
    if (files && root.empty()) return formats::file_system_of(*files, options.storage);
    std::vector<std::string> paths = list ? *std::exchange(list, std::nullopt) : std::vector{root};
    resolve_paths(paths, options.storage);
    auto system = storage::file_system_for_all(paths, options.storage);
    if (!root.empty())
      root = paths.size() == 1 && formats::is_image_folder(*system, paths[0]) ? paths[0] : "";
    if (files && root.empty()) fail<NotFoundError>("'{}' does not exist", paths[0]);
    if (files) return system;
    if (!root.empty()) {
      formats::ImageFolder found = formats::find_images(*system, root, options.classes);
      files = std::move(found.files);
      options.classes = std::move(found.classes);
    } else if (options.classes.empty()) {
      files = formats::select_images(*system, paths);
    } else {
      fail<ArgumentError>(
          "classes needs a folder of class folders; a list or a glob has no labels");
    }
    return system;
  }
};
HEADRACE_FIELDS(ReadImages, root, options, files, list)
HEADRACE_OP(ReadImages)

}  // namespace headrace::dataset

namespace headrace {

Dataset read_images(const std::string& root, const ImageFolderOptions& options) {
  return dataset::read_with(dataset::ReadImages{root, options});
}

Dataset read_image_list(const std::vector<std::string>& paths, const ImageFolderOptions& options) {
  return dataset::read_with(dataset::ReadImages{.options = options, .list = paths});
}

}  // namespace headrace
