#include "dataset/logical/define_op.h"
#include "dataset/readers/file_reader.h"
#include "dataset/row_filter.h"
#include "dataset/transforms/conditions.h"
#include "formats/parquet/source.h"

namespace headrace::dataset {

struct ReadParquet {
  std::vector<std::string> paths;
  ParquetOptions options;
  storage::FileListPtr files;

  static FileFormat format() {
    return {
        Format::kParquet,
        "parquet",
        {".parquet"},
        [](std::string_view /*path*/, std::string_view start) { return start.starts_with("PAR1"); },
        [](const std::string& path) { return read_parquet({path}); }};
  }

  void apply(Plan& plan) {
    check_columns_option(options.columns);
    const auto [source, needs_filter] = formats::open_parquet(
        reader_files(plan, paths, files, options.storage, formats::find_parquet_files), options,
        plan.indexes);
    plan.set_source(source);
    // The source's fingerprint covers the filters, so this constant is enough for a cursor.
    if (needs_filter)
      filter_rows(plan,
                  {.test = conditions_node(plan, options.filters), .fingerprint = "filtered"});
  }
};
HEADRACE_FIELDS(ReadParquet, paths, options, files)
HEADRACE_OP(ReadParquet)

}  // namespace headrace::dataset

namespace headrace {

Dataset read_parquet(const std::vector<std::string>& paths, const ParquetOptions& options) {
  return dataset::read_with(dataset::ReadParquet{paths, options});
}

}  // namespace headrace
