#include "formats/simple/idx.h"
#include "dataset/logical/define_op.h"
#include "dataset/readers/file_reader.h"
#include "dataset/transforms/stack.h"
#include "dataset/verbs/cache.h"

namespace headrace::dataset {

struct ReadIdx {
  std::string images;
  IdxOptions options;
  storage::FileListPtr files;

  static FileFormat format() {
    return {Format::kIdx,
            "idx",
            {},
            [](std::string_view /*path*/, std::string_view start) {
              return start.size() > 4 && start[0] == 0 && start[1] == 0 && start[2] >= 8 &&
                     start[2] <= 14;
            },
            [](const std::string& path) { return read_idx(path); }};
  }

  void apply(Plan& plan) {
    std::vector<std::string> paths = {images};
    if (options.labels) paths.push_back(*options.labels);
    plan.set_source(formats::open_idx(
        reader_files(plan, paths, files, options.storage, formats::find_idx_files)));
    images = paths.front();
    if (options.labels) {
      options.labels = paths.back();
      NodePtr& label = plan.columns.at(1);
      if (label->field.dtype < DType::kFloat16) label = cast_node(label, DType::kInt64);
    }
    add_cache(plan);  // A gzip stream has no cheap way into its middle.
  }
};
HEADRACE_FIELDS(ReadIdx, images, options, files)
HEADRACE_OP(ReadIdx)

}  // namespace headrace::dataset

namespace headrace {

Dataset read_idx(const std::string& images, const IdxOptions& options) {
  return dataset::read_with(dataset::ReadIdx{images, options});
}

}  // namespace headrace
