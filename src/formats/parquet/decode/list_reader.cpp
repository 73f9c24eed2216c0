#include "formats/parquet/decode/column_reader.h"
#include "formats/parquet/decode/level_cursor.h"
#include "formats/values/value_sink.h"

namespace headrace::formats {
namespace {

class ListReader : public ParquetColumnReader {
 public:
  ListReader(const ChunkInput& input, int64_t first_row)
      : sink_(ValueSink::create(input.field, input.pool)), levels_(input, input.field, first_row) {}

  void seek() override { levels_.seek(); }

  void read(int64_t rows, Column& out) override {
    seek();
    sink_->start(out);
    for (int64_t row = 0; row < rows; ++row) {
      levels_.read_row([&](const std::byte* values,
                           int64_t count) { sink_->values(levels_.target(), values, count); },
                       [&](int16_t level) { add_absent(level); });
      sink_->end_row();
    }
    sink_->finish();
  }

 private:
  /// The definition `level` tells an empty list from a null list, item or value.
  void add_absent(int16_t level) {
    const ParquetColumn& column = levels_.column();
    if (level < column.list_level) {
      sink_->null(NullPlace::kRow);
    } else if (level >= column.item_level) {
      sink_->null(NullPlace::kValue);
    } else if (level > column.list_level) {
      sink_->null(null_place(1, column.list_depth));
    }
  }

  std::unique_ptr<ValueSink> sink_;
  LevelCursor levels_;
};

}  // namespace

std::unique_ptr<ParquetColumnReader> read_list_column(const ChunkInput& input, int64_t first_row) {
  return std::make_unique<ListReader>(input, first_row);
}

}  // namespace headrace::formats
