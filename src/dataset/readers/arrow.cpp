#include "dataset/logical/define_op.h"
#include "formats/memory/arrow_import.h"
#include "formats/parquet/source.h"
#include "formats/views/view_source.h"
#include "storage/memory/file_system.h"

namespace headrace::dataset {

/// What a cursor and its default window take from a table.
struct CursorFacts {
  std::string fingerprint;
  int64_t row_bytes = 0;
};
HEADRACE_FIELDS(CursorFacts, fingerprint, row_bytes)

namespace {

class WithCursorFacts : public formats::ViewSource {
 public:
  WithCursorFacts(formats::SourcePtr origin, const CursorFacts& facts)
      : ViewSource(std::move(origin)) {
    manifest_.block_starts = origin_->manifest().block_starts;
    manifest_.fingerprint = facts.fingerprint;
    manifest_.row_bytes = facts.row_bytes;
  }

  [[nodiscard]] std::unique_ptr<formats::Scanner> scan(Range ids, std::span<const int> columns,
                                                       const BufferPool& pool) const override {
    return origin_->scan(ids, columns, pool);
  }

 protected:
  [[nodiscard]] int64_t origin_id(int64_t id) const override { return id; }
};

formats::SourcePtr open_table_in_memory(const Buffer& parquet, bool nested) {
  storage::Indexes not_carried;
  return formats::open_parquet(storage::memory_file_set(parquet, "table"), {.nested = nested},
                               not_carried)
      .source;
}

}  // namespace

struct FromArrow {
  Buffer parquet;

  /// If `parquet` is left out, where a process of this host can map it from.
  std::optional<storage::FileRegion> region;

  bool nested = false;
  std::optional<CursorFacts> cursor_facts;  ///< Those of `ImportedTable::for_cursors`.

  void apply_edit(const ReaderEdit& edit) {
    if (edit.region) region = edit.region(parquet);
    if (region) parquet = {};
  }

  void apply(Plan& plan) {
    if (region) parquet = storage::map_region(*region);
    region.reset();
    const formats::SourcePtr table = open_table_in_memory(parquet, nested);
    plan.set_source(cursor_facts ? std::make_shared<WithCursorFacts>(table, *cursor_facts) : table);
    if (cursor_facts) plan.stamp = table->identity();
    plan.holds_rows = true;
  }
};
HEADRACE_FIELDS(FromArrow, parquet, region, nested, cursor_facts)
HEADRACE_OP(FromArrow)

}  // namespace headrace::dataset

namespace headrace {

Dataset from_arrow(ArrowArrayStream* stream, bool nested) {
  const auto [parquet, for_cursors] = formats::arrow_to_parquet(stream);
  dataset::FromArrow reader{.parquet = parquet, .nested = nested};
  if (for_cursors.size() > 0) {
    const formats::SourcePtr table = dataset::open_table_in_memory(for_cursors, /*nested=*/false);
    reader.cursor_facts = {table->manifest().fingerprint, table->manifest().row_bytes};
  }
  return dataset::read_with(std::move(reader));
}

}  // namespace headrace
