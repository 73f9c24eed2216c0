#include <algorithm>
#include <cstring>

#include "core/column/cells.h"
#include "core/column/dtype_dispatch.h"
#include "core/column/scalar_value.h"
#include "formats/parquet/decode/column_reader.h"
#include "formats/parquet/decode/value_converter.h"
#include "formats/values/text_parsing.h"
#include "formats/values/value_sink.h"

namespace headrace::formats {
namespace {

class FlatReader : public ParquetColumnReader {
 public:
  FlatReader(ChunkInput input, const Field& field, int64_t first_row)
      : input_(std::move(input)),
        field_(field),
        numbers_(input_.column, field, input_.path, input_.pool),
        leaf_(LeafReader::open(input_, first_row)),
        cells_(input_.pool) {}

  void seek() override { leaf_->seek(); }

  void read(int64_t rows, Column& out) override {
    const bool direct = !field_.ragged() && numbers_.as_stored();
    const int64_t stored_bytes = LeafReader::value_bytes(input_.column.physical);
    const Buffer staged = direct ? Buffer() : input_.pool.allocate(rows * stored_bytes);
    const int64_t width = size_of(field_.dtype);
    for (int64_t row = 0; row < rows;) {
      std::byte* const numbers = field_.ragged() ? nullptr : out.values.data() + (row * width);
      const LeafReader::Run run = leaf_->read(rows - row, direct ? numbers : staged.data());
      if (field_.ragged()) {
        add_cells(run, staged.as<const Cell>().data(), row, out.gaps);
      } else {
        if (!direct) numbers_.convert(staged.data(), run.values, numbers);
        if (run.values < run.levels) make_room_for_nulls(run, numbers, row, out.gaps);
      }
      row += run.levels;
    }
    if (field_.ragged()) cells_.finish(out);
  }

 private:
  [[nodiscard]] bool is_null(const LeafReader::Run& run, int64_t index) const {
    return run.values < run.levels && run.definitions[index] < input_.column.value_level;
  }

  void add_cells(const LeafReader::Run& run, const Cell* values, int64_t first_row,
                 std::vector<MissingValue>& missing) {
    for (int64_t i = 0; i < run.levels; ++i) {
      if (is_null(run, i)) {
        missing.push_back({first_row + i});
      } else if (const Cell cell = *values++;
                 field_.kind == Kind::kBytes || is_utf8(text_of(cell))) {
        cells_.append(cell);
      } else {
        missing.push_back({.row = first_row + i, .damage = kNotUtf8});
      }
      cells_.close_cell();
    }
  }

  void make_room_for_nulls(const LeafReader::Run& run, std::byte* numbers, int64_t first_row,
                           std::vector<MissingValue>& missing) const {
    const int64_t width = size_of(field_.dtype);
    for (int64_t end = run.levels, values = run.values; values < end;) {
      int64_t begin = end;
      while (!is_null(run, begin - 1)) --begin;
      values -= end - begin;
      std::memmove(numbers + (begin * width), numbers + (values * width), (end - begin) * width);
      end = begin - 1;
      std::memset(numbers + (end * width), 0, width);
      missing.push_back({first_row + end});
    }
  }

  ChunkInput input_;
  const Field& field_;
  ValueConverter numbers_;
  std::unique_ptr<LeafReader> leaf_;
  CellWriter cells_;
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

std::unique_ptr<ParquetColumnReader> read_flat_column(ChunkInput input, const Field& field,
                                                      int64_t first_row) {
  return std::make_unique<FlatReader>(std::move(input), field, first_row);
}

std::unique_ptr<ParquetColumnReader> read_constant_column(const Field& field, const Value& value) {
  return std::make_unique<ConstantReader>(field, value);
}

}  // namespace headrace::formats
