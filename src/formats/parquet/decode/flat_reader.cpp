#include <algorithm>

#include "core/column/cells.h"
#include "core/column/dtype_dispatch.h"
#include "core/column/row_copy.h"
#include "core/column/scalar_value.h"
#include "formats/parquet/decode/column_reader.h"
#include "formats/parquet/decode/flat_builder.h"
#include "formats/parquet/decode/leaf_reader.h"
#include "formats/values/value_sink.h"

namespace headrace::formats {
namespace {

class FlatReader : public ParquetColumnReader {
 public:
  FlatReader(ChunkInput input, int64_t first_row)
      : input_(std::move(input)),
        leaf_(input_, first_row),
        builder_(input_.column, input_.field, input_.path, input_.pool) {}

  void seek() override { leaf_.seek(); }

  void read(int64_t rows, Column& out) override { read_rows({0, rows}, out); }

  void read_encoded(int64_t rows, Column& out, DictionaryColumn& encoded) override {
    const std::shared_ptr<const DictionaryPage> dictionary = leaf_.dictionary();
    // Work on the entries pays only if there are far fewer of them than rows.
    if (!dictionary || 2 * dictionary->size() > input_.chunk.levels) {
      read(rows, out);
      return;
    }
    const Buffer buffer = input_.pool.allocate(rows * int64_t{sizeof(uint32_t)});
    const std::span<uint32_t> indices = buffer.as<uint32_t>();
    int64_t row = 0;
    while (row < rows && leaf_.dictionary()) {
      const LevelRun run = leaf_.read_levels(rows - row);
      if (run.values == run.levels) {
        leaf_.read_indices(indices.subspan(row, run.values));
      } else {
        const Buffer present = input_.pool.allocate(run.values * int64_t{sizeof(uint32_t)});
        leaf_.read_indices(present.as<uint32_t>());
        spread_values(run, input_.column.value_level, present.data(), &indices[row],
                      dictionary->null_index());
      }
      row += run.levels;
    }
    if (row == rows) {
      encoded.dictionary = dictionary;
      encoded.indices = buffer;
      return;
    }
    dictionary->decode(indices.first(row), out, input_.pool);
    read_rows({row, rows}, out);
  }

 private:
  void read_rows(Range rows, Column& out) {
    while (rows.size() > 0) {
      const LevelRun run = leaf_.read_levels(rows.size());
      std::byte* const room = builder_.room_for(run, rows.begin, out);
      builder_.write(run, leaf_.read_values(run.values, room), rows.begin, out);
      rows.begin += run.levels;
      if (rows.size() > 0 && !out.owners.empty()) let_go_of_large_page(run.levels, out);
    }
  }

  /// Copies the last cells of a page, if holding it beside the next page would cost much memory.
  void let_go_of_large_page(int64_t rows, Column& out) const {
    if (out.owners.back().size() <= 2 * kMiB) return;
    Column last{.cells = {out.cells.end() - rows, out.cells.end()}};
    copy_cells(last, input_.pool);
    std::ranges::copy(last.cells, out.cells.end() - rows);
    out.owners.back() = last.owners.front();
  }

  ChunkInput input_;
  LeafReader leaf_;
  FlatBuilder builder_;
};

class ConstantReader : public ParquetColumnReader {
 public:
  ConstantReader(const Field& field, const Value& value)
      : field_(field), value_(std::holds_alternative<std::monostate>(value) ? nullptr : &value) {}

  void read(int64_t rows, Column& out) override {
    if (field_.ragged()) {
      out.cells.assign(rows, value_ != nullptr ? cell_of(std::get<std::string>(*value_)) : Cell());
    } else if (value_ != nullptr) {
      const std::vector<std::byte> number = stored_number(*value_, field_, "a partition");
      with_type(field_.dtype, [&]<typename T>() {
        std::ranges::fill(out.values.as<T>(), load_unaligned<T>(number.data()));
      });
    } else {
      std::ranges::fill(out.values.as<std::byte>(), std::byte{0});
    }
    if (holds_own_nulls(field_)) return;
    for (int64_t row = 0; value_ == nullptr && row < rows; ++row) out.gaps.push_back({row});
  }

 private:
  const Field& field_;
  const Value* value_;
};

}  // namespace

std::unique_ptr<ParquetColumnReader> read_flat_column(const ChunkInput& input, int64_t first_row) {
  return std::make_unique<FlatReader>(input, first_row);
}

std::unique_ptr<ParquetColumnReader> read_constant_column(const Field& field, const Value& value) {
  return std::make_unique<ConstantReader>(field, value);
}

}  // namespace headrace::formats
