#include "core/fingerprint.h"
#include "dataset/logical/define_op.h"
#include "dataset/readers/file_reader.h"
#include "formats/simple/image_folder.h"

namespace headrace::dataset {

struct ReadImages {
  std::string root;
  ImageFolderOptions options;  ///< Once the files are found, its classes are those that were used.
  storage::FileListPtr files;

  static FileFormat format() {
    return {Format::kImages,
            "images",
            {".jpg", ".jpeg", ".png", ".webp"},
            [](std::string_view /*path*/, std::string_view /*start*/) { return false; },
            [](const std::string& path) { return read_images(path); }};
  }

  void apply(Plan& plan) {
    root = storage::absolute_path(root);
    // Every step uses this file system, which retries for longer once a request of its own worked.
    const auto system = storage::file_system_for(root, options.storage);
    formats::check_image_root(*system, root);
    const formats::ImageFolder found = files ? formats::ImageFolder{files, options.classes}
                                             : formats::find_images(*system, root, options.classes);
    files = found.files;
    plan.classes = options.classes = found.classes;
    const auto [source, stamp, identity] = formats::open_images(system, root, found);
    plan.set_source(source);
    plan.set_stamp(stamp, identity);
    if (found.classes.empty()) return;
    auto label = std::make_shared<Node>(*plan.columns.at(1));
    plan.categories = label->lineage.categories = Fingerprint().add(to_cbor(found.classes)).hex();
    label->lineage.classes = std::make_shared<const std::vector<std::string>>(found.classes);
    // A filter by label must not be taken for one under other classes.
    label->signature += label->lineage.categories;
    plan.columns.at(1) = std::move(label);
  }
};
HEADRACE_FIELDS(ReadImages, root, options, files)
HEADRACE_OP(ReadImages)

}  // namespace headrace::dataset

namespace headrace {

Dataset read_images(const std::string& root, const ImageFolderOptions& options) {
  return dataset::read_with(dataset::ReadImages{root, options});
}

}  // namespace headrace
