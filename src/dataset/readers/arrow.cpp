#include "dataset/logical/define_op.h"
#include "formats/memory/arrow_import.h"
#include "formats/parquet/source.h"
#include "storage/memory/file_system.h"

namespace headrace::dataset {

struct FromArrow {
  Buffer parquet;

  /// If `parquet` is left out, where a process of this host can map it from.
  std::optional<storage::FileRegion> region;

  bool nested = false;

  void apply_edit(const ReaderEdit& edit) {
    if (edit.region) region = edit.region(parquet);
    if (region) parquet = {};
  }

  void apply(Plan& plan) {
    if (region) parquet = storage::map_region(*region);
    region.reset();
    storage::Indexes not_carried;
    plan.set_source(formats::open_parquet(storage::memory_file_set(parquet, "table"),
                                          {.nested = nested}, not_carried)
                        .source);
    plan.holds_rows = true;
  }
};
HEADRACE_FIELDS(FromArrow, parquet, region, nested)
HEADRACE_OP(FromArrow)

}  // namespace headrace::dataset

namespace headrace {

Dataset from_arrow(ArrowArrayStream* stream, bool nested) {
  return dataset::read_with(
      dataset::FromArrow{.parquet = formats::arrow_to_parquet(stream), .nested = nested});
}

}  // namespace headrace
