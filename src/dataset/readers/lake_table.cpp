#include "formats/lake/lake_table.h"

#include "core/fingerprint.h"
#include "dataset/logical/define_op.h"
#include "dataset/readers/file_reader.h"
#include "dataset/row_filter.h"
#include "dataset/transforms/conditions.h"
#include "formats/views/bitmap.h"

namespace headrace::dataset {

/// One version of a Delta or Iceberg table. The plan holds all that was read from the table's log.
struct ReadLakeTable {
  std::shared_ptr<const formats::TableLog> log;
  ParquetOptions options;

  /// It is not called `files`, because an edit must pass over an empty table, for which it is null.
  storage::FileListPtr pinned;

  void apply_edit(const ReaderEdit& edit) {
    if (edit.files && pinned) pinned = edit.files(pinned);
  }

  void apply(Plan& plan) {
    if (!log) fail<ArgumentError>("a table needs a log");
    check_columns_option(options.columns);
    if (!pinned) make_paths_absolute();
    const formats::LakeRows table =
        formats::open_lake_table(*log, data_files(plan), options, plan.indexes);
    plan.set_source(table.rows.source);
    plan.stamp = Fingerprint().add(plan.stamp).add(table.hash).hex();
    if (table.live.size() > 0) {
      const auto live = formats::bitmap_selection(
          table.live, fmt::format("live {:016x}", hash_bytes(table.live.as<const std::byte>())));
      plan.add_view([live](formats::SourcePtr source) {
        return formats::subset_source(std::move(source), live);
      });
    }
    if (table.rows.needs_filter)
      filter_rows(plan, {.test = conditions_node(plan, options.filters)});
  }

  void make_paths_absolute() {
    auto copy = std::make_shared<formats::TableLog>(*log);
    for (formats::LoggedFile& file : copy->files) file.path = storage::absolute_path(file.path);
    log = std::move(copy);
  }

  storage::FileSet data_files(Plan& plan) {
    if (log->files.empty()) return formats::empty_file_of(*log);
    storage::FileSet found = storage::pin_files(
        pinned, options.storage, [&] { return formats::find_logged_files(*log, options.storage); });
    plan.set_stamp(found.stamp(), found.identity());
    return found;
  }
};
HEADRACE_FIELDS(ReadLakeTable, log, options, pinned)
HEADRACE_OP(ReadLakeTable)

}  // namespace headrace::dataset
