#include "dataset/logical/define_op.h"
#include "dataset/readers/file_reader.h"
#include "formats/arrow/file_search.h"
#include "formats/arrow/source.h"

namespace headrace::dataset {

struct ReadArrow {
  std::vector<std::string> paths;
  ArrowOptions options;
  storage::FileListPtr files;

  static FileFormat format() {
    return {Format::kArrow,
            "arrow",
            {".arrow", ".arrows", ".feather", ".ipc"},
            [](std::string_view /*path*/, std::string_view start) {
              return formats::starts_as_arrow(start);
            },
            [](const std::string& path) { return read_arrow({path}); }};
  }

  void apply(Plan& plan) {
    check_columns_option(options.columns);
    plan.set_source(
        formats::open_arrow(reader_files(plan, paths, files, options.storage,
                                         formats::find_arrow_files, /*has_partitions=*/true),
                            options, plan.indexes));
  }
};
HEADRACE_FIELDS(ReadArrow, paths, options, files)
HEADRACE_OP(ReadArrow)

}  // namespace headrace::dataset

namespace headrace {

Dataset read_arrow(const std::vector<std::string>& paths, const ArrowOptions& options) {
  return dataset::read_with(dataset::ReadArrow{paths, options});
}

}  // namespace headrace
