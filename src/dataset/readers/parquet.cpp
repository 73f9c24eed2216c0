#include "dataset/logical/define_op.h"
#include "dataset/readers/detect_format.h"
#include "dataset/readers/file_reader.h"
#include "dataset/row_filter.h"
#include "dataset/transforms/conditions.h"
#include "formats/lake/detection.h"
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
    const formats::ParquetRows rows = open(plan);
    plan.set_source(rows.source);
    check_partition_types(rows.source->manifest().schema);
    // The source's fingerprint covers the filters, so this constant is enough for a cursor.
    if (rows.needs_filter)
      filter_rows(plan,
                  {.test = conditions_node(plan, options.filters), .fingerprint = "filtered"});
  }

  formats::ParquetRows open(Plan& plan) {
    const storage::FileSet found = reader_files(
        plan, paths, files, options.storage, formats::find_plain_parquet, /*has_partitions=*/true);
    try {
      return formats::open_parquet(found, options, plan.indexes);
    } catch (const DataError&) {
      refuse_other_format(found, Format::kParquet);
      throw;
    }
  }

  /// A column within the files counts for more than folders of its name, whatever their type.
  void check_partition_types(const Schema& schema) const {
    for (const Field& field : schema) {
      const auto stated = options.partition_types.find(field.name);
      if (stated == options.partition_types.end() ||
          parse_type(stated->second).type_name() == field.type_name())
        continue;
      fail<ArgumentError>(
          "partition_types names '{}', but the files hold that column themselves, as {}; leave it "
          "out there, and use cast()",
          field.name, field.type_name());
    }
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
