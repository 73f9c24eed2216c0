#include "dataset/logical/define_op.h"
#include "dataset/readers/file_reader.h"
#include "formats/mds/shards.h"
#include "formats/mds/source.h"

namespace headrace::dataset {

struct ReadMds {
  std::vector<std::string> paths;
  MdsOptions options;
  storage::FileListPtr files;  ///< The index.json files.

  static FileFormat format() {
    return {Format::kMds,
            "mds",
            {".mds", ".mds.zstd", ".mds.gz", ".mds.bz2", ".mds.br", ".mds.snappy"},
            [](std::string_view path, std::string_view /*start*/) {
              return path.ends_with("/index.json");
            },
            [](const std::string& path) { return read_mds({path}); }};
  }

  void apply(Plan& plan) {
    check_columns_option(options.columns);
    const auto [source, stamp] = formats::open_mds(
        reader_files(plan, paths, files, options.storage, formats::find_mds_indexes), options,
        !plan.replaying);
    plan.set_source(source);
    plan.set_stamp(stamp, source->identity());
  }
};
HEADRACE_FIELDS(ReadMds, paths, options, files)
HEADRACE_OP(ReadMds)

}  // namespace headrace::dataset

namespace headrace {

Dataset read_mds(const std::vector<std::string>& paths, const MdsOptions& options) {
  return dataset::read_with(dataset::ReadMds{paths, options});
}

}  // namespace headrace
