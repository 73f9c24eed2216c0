#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "core/column/cells.h"
#include "core/thread/cancellation.h"
#include "formats/parquet/decode/column_reader.h"
#include "formats/parquet/decode/value_converter.h"
#include "formats/values/text_parsing.h"

namespace headrace::formats {
namespace {

constexpr int64_t kRunLevels = 4096;

class ListReader : public ParquetColumnReader {
 public:
  ListReader(ChunkInput input, const Field& field, int64_t first_row)
      : input_(std::move(input)),
        field_(field),
        width_(lists_cells(field.kind) ? int64_t{sizeof(Cell)} : size_of(field.dtype)),
        numbers_(input_, field),
        first_row_(first_row),
        cells_(input_.pool) {
    if (!reads_from_the_top(input_.column, input_.chunk, input_.group_rows)) {
      place_ = {first_row, first_row * input_.column.field.row_values()};
    } else if (input_.marks) {
      input_.marks->rows.add({0, 0});
      place_ = input_.marks->rows.find(first_row).second;
    }
    whole_rows_ = place_;
    leaf_ = LeafReader::open(input_, place_.offset);
  }
  ListReader(const ListReader&) = delete;
  ListReader& operator=(const ListReader&) = delete;
  ~ListReader() override {
    if (input_.marks) input_.marks->rows.add(whole_rows_);
  }

  void seek() override {
    leaf_->seek();
    if (place_.index >= first_row_) return;
    while (place_.index < first_row_) {
      read_row([](const std::byte* /*values*/, int64_t /*count*/) {}, [](int16_t /*level*/) {});
    }
    if (input_.marks) input_.marks->rows.add(place_);
  }

  void read(int64_t rows, Column& out) override {
    seek();
    for (int64_t row = 0; row < rows; ++row) {
      if (field_.ragged()) {
        read_list(row, out.gaps);
      } else {
        read_tensor(row, out);
      }
    }
    if (field_.ragged()) cells_.finish(out);
  }

 private:
  /// Reads the next run if the current one is used up. Returns whether there is another level.
  bool load() {
    if (at_ < run_.levels) return true;
    if (place_.offset >= input_.chunk.levels) return false;
    check_cancelled();
    const bool direct = lists_cells(field_.kind) || numbers_.as_stored();
    if (values_.size() == 0) values_ = input_.pool.allocate(kRunLevels * width_);
    const int64_t stored_bytes = kRunLevels * LeafReader::value_bytes(input_.column.physical);
    const Buffer stored = direct ? values_ : input_.pool.allocate(stored_bytes);
    run_ = leaf_->read(std::min(kRunLevels, input_.chunk.levels - place_.offset), stored.data());
    if (input_.column.typeless && run_.values > 0) {
      input_.fail_damaged(place_.offset, "a column of nulls holds a value");
    }
    if (!direct && run_.values > 0) numbers_.convert(stored.data(), run_.values, values_.data());
    at_ = 0;
    next_value_ = values_.data();
    return true;
  }

  /// Reads the next row. It calls `values` for each run of values, and `absent` for each definition
  /// level that has no value.
  template <typename Values, typename Absent>
  void read_row(const Values& values, const Absent& absent) {
    if (!load() || run_.repetitions[at_] != 0) {
      input_.fail_damaged(place_.offset, "its lists do not match its rows");
    }
    for (int64_t own = 1; load() && (own == 1 || run_.repetitions[at_] != 0); own = 0) {
      const int16_t* const levels = run_.repetitions;
      const int64_t end = std::find(levels + at_ + own, levels + run_.levels, 0) - levels;
      place_.offset += end - at_;
      while (at_ < end) {
        int64_t stop = run_.values == run_.levels ? end : at_;
        while (stop < end && run_.definitions[stop] == input_.column.value_level) ++stop;
        values(next_value_, stop - at_);
        next_value_ += (stop - at_) * width_;
        at_ = stop;
        if (at_ < end) absent(run_.definitions[at_++]);
      }
    }
    ++place_.index;
    whole_rows_ = place_;
  }

  void read_tensor(int64_t row, Column& out) {
    const int64_t wanted = field_.row_values();
    std::byte* const to = out.values.data() + (row * wanted * width_);
    int64_t count = 0;
    bool null = false;
    read_row(
        [&](const std::byte* values, int64_t more) {
          if (count + more <= wanted) std::copy_n(values, more * width_, to + (count * width_));
          count += more;
        },
        [&](int16_t level) {
          null = level < input_.column.list_level;
          if (level < input_.column.item_level || count++ >= wanted) return;
          std::memset(to + ((count - 1) * width_), 0, width_);
          out.gaps.push_back({row, count - 1});
        });
    if (count == wanted) return;
    std::memset(to, 0, wanted * width_);
    out.gaps.push_back({.row = row, .damage = null ? "" : wrong_count(count)});
  }

  /// Records a null list, item or value; the definition `level` tells which. `count` is the number
  /// of values in the row so far.
  void add_null(int16_t level, int64_t row, int64_t& count, std::vector<MissingValue>& missing,
                std::string& damage) {
    const ParquetColumn& column = input_.column;
    if (level < column.list_level) missing.push_back({row});
    if (level <= column.list_level && level < column.item_level) return;
    if (level < column.item_level && column.list_depth > 2) damage = "a part of an item is null";
    const int64_t zeros = field_.kind == Kind::kList ? width_ : int64_t{sizeof(uint32_t)};
    for (int64_t i = level < column.item_level ? field_.row_values() : 1; i > 0; --i) {
      std::memset(cells_.extend(zeros), 0, zeros);
      missing.push_back({row, count++});
    }
  }

  void read_list(int64_t row, std::vector<MissingValue>& missing) {
    const bool numbers = field_.kind == Kind::kList;
    const size_t earlier_missing = missing.size();
    int64_t count = 0;
    std::string damage;
    read_row(
        [&](const std::byte* values, int64_t more) {
          count += more;
          if (numbers) cells_.append({values, static_cast<size_t>(more * width_)});
          for (const Cell item :
               std::span(reinterpret_cast<const Cell*>(values), numbers ? 0 : more)) {
            if (field_.kind == Kind::kStringList && !is_utf8(text_of(item))) damage = kNotUtf8;
            cells_.append_item(item);
          }
        },
        [&](int16_t level) { add_null(level, row, count, missing, damage); });
    if (count % field_.row_values() != 0) damage = wrong_count(count);
    if (!damage.empty()) {
      cells_.empty_open_cell();
      missing.resize(earlier_missing);
      missing.push_back({.row = row, .damage = damage});
    }
    cells_.close_cell();
  }

  [[nodiscard]] std::string wrong_count(int64_t count) const {
    return fmt::format("it has {} values, which do not fill {}", count, field_.type_name());
  }

  ChunkInput input_;
  const Field& field_;
  int64_t width_;
  ValueConverter numbers_;
  int64_t first_row_;
  CellWriter cells_;
  std::unique_ptr<LeafReader> leaf_;
  ItemOffset place_;       ///< The next row, and its first level.
  ItemOffset whole_rows_;  ///< The value of `place_` after the last row that was read to its end.
  LeafReader::Run run_;
  Buffer values_;
  int64_t at_ = 0;  ///< The index of the next level in `run_`.
  const std::byte* next_value_ = nullptr;
};

}  // namespace

bool reads_from_the_top(const ParquetColumn& column, const ParquetChunk& chunk, int64_t rows) {
  const int64_t values = column.field.row_values();
  return column.list_depth > 0 &&
         (column.field.ragged() || chunk.levels % values != 0 || chunk.levels / values != rows);
}

std::unique_ptr<ParquetColumnReader> read_list_column(ChunkInput input, const Field& field,
                                                      int64_t first_row) {
  return std::make_unique<ListReader>(std::move(input), field, first_row);
}

}  // namespace headrace::formats
