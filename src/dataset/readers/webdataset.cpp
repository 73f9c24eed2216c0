#include "dataset/logical/define_op.h"
#include "dataset/readers/file_reader.h"
#include "formats/webdataset/shard_files.h"
#include "formats/webdataset/source.h"

namespace headrace::dataset {

struct ReadWebDataset {
  std::vector<std::string> paths;
  WebDatasetOptions options;
  storage::FileListPtr files;

  static FileFormat format() {
    return {Format::kWebDataset,
            "webdataset",
            {".tar", ".tgz", ".tar.gz", ".tar.zst", ".tar.bz2"},
            [](std::string_view /*path*/, std::string_view start) {
              return start.size() == 512 && start.substr(257, 5) == "ustar";
            },
            [](const std::string& path) { return read_webdataset({path}); }};
  }

  void apply(Plan& plan) {
    check_columns_option(options.columns);
    plan.set_source(formats::open_webdataset(
        reader_files(plan, paths, files, options.storage, formats::find_tar_shards),
        options.columns, plan.indexes, !plan.replaying));
  }
};
HEADRACE_FIELDS(ReadWebDataset, paths, options, files)
HEADRACE_OP(ReadWebDataset)

}  // namespace headrace::dataset

namespace headrace {

Dataset read_webdataset(const std::vector<std::string>& paths, const WebDatasetOptions& options) {
  return dataset::read_with(dataset::ReadWebDataset{paths, options});
}

}  // namespace headrace
