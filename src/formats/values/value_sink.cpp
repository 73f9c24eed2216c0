#include "formats/values/value_sink.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/column/ragged_array.h"
#include "formats/values/text_parsing.h"

namespace headrace::formats {
namespace {

std::span<const Cell> cells_at(const std::byte* values, int64_t count) {
  return {reinterpret_cast<const Cell*>(values), static_cast<size_t>(count)};
}

std::string wrong_count(int64_t count, const Field& field) {
  return fmt::format("it has {} values, which do not fill {}", count, field.type_name());
}

class NumberSink : public ValueSink {
 public:
  NumberSink(const Field& field, const BufferPool& pool)
      : ValueSink(field, pool), width_(size_of(field.dtype)) {}

  void values(const Field& /*type*/, const std::byte* values, int64_t count) override {
    std::copy_n(values, count * width_, out_->values.data() + (row_ * width_));
    row_ += count;
  }

  void null(NullPlace /*place*/) override {
    std::memset(out_->values.data() + (row_ * width_), 0, width_);
    out_->gaps.push_back({row_++});
  }

 private:
  int64_t width_;
};

class TextSink : public ValueSink {
 public:
  TextSink(const Field& field, const BufferPool& pool) : ValueSink(field, pool) {}

  void values(const Field& /*type*/, const std::byte* values, int64_t count) override {
    for (const Cell cell : cells_at(values, count)) {
      if (field_.kind == Kind::kString && !is_utf8(text_of(cell))) damage_ = kNotUtf8;
      cells_.append(cell);
      close_row();
    }
  }

  void null(NullPlace /*place*/) override {
    out_->gaps.push_back({row_});
    close_row();
  }
};

class TensorSink : public ValueSink {
 public:
  TensorSink(const Field& field, const BufferPool& pool)
      : ValueSink(field, pool), width_(size_of(field.dtype)), wanted_(field.row_values()) {}

  void values(const Field& /*type*/, const std::byte* values, int64_t count) override {
    if (count_ + count <= wanted_) std::copy_n(values, count * width_, place_of(count_));
    count_ += count;
  }

  void null(NullPlace place) override {
    null_ = place == NullPlace::kRow;
    if (place != NullPlace::kValue || count_++ >= wanted_) return;
    std::memset(place_of(count_ - 1), 0, width_);
    out_->gaps.push_back({row_, count_ - 1});
  }

  void end_row() override {
    if (count_ != wanted_) {
      std::memset(place_of(0), 0, wanted_ * width_);
      out_->gaps.push_back({.row = row_, .damage = null_ ? "" : wrong_count(count_, field_)});
    }
    ++row_;
    count_ = 0;
    null_ = false;
  }

 private:
  [[nodiscard]] std::byte* place_of(int64_t value) const {
    return out_->values.data() + (((row_ * wanted_) + value) * width_);
  }

  int64_t width_;
  int64_t wanted_;
  int64_t count_ = 0;
  bool null_ = false;
};

class ListSink : public ValueSink {
 public:
  ListSink(const Field& field, const BufferPool& pool)
      : ValueSink(field, pool),
        width_(field.kind == Kind::kList ? size_of(field.dtype) : int64_t{sizeof(uint32_t)}),
        item_values_(field.row_values()) {}

  void values(const Field& /*type*/, const std::byte* values, int64_t count) override {
    count_ += count;
    if (field_.kind == Kind::kList) {
      cells_.append({values, static_cast<size_t>(count * width_)});
      return;
    }
    for (const Cell item : cells_at(values, count)) {
      if (field_.kind == Kind::kStringList && !is_utf8(text_of(item))) damage_ = kNotUtf8;
      cells_.append_item(item);
    }
  }

  void null(NullPlace place) override {
    if (place == NullPlace::kRow) {
      out_->gaps.push_back({row_});
      return;
    }
    if (place == NullPlace::kPart) damage_ = "a part of an item is null";
    for (int64_t i = place == NullPlace::kValue ? 1 : item_values_; i > 0; --i) {
      std::memset(cells_.extend(width_), 0, width_);
      out_->gaps.push_back({row_, count_++});
    }
  }

  void end_row() override {
    if (count_ % item_values_ != 0) damage_ = wrong_count(count_, field_);
    count_ = 0;
    close_row();
  }

 private:
  int64_t width_;  ///< Of a number, or of the length before a text.
  int64_t item_values_;
  int64_t count_ = 0;
};

class RaggedArraySink : public ValueSink {
 public:
  RaggedArraySink(const Field& field, Field layout, const BufferPool& pool)
      : ValueSink(field, pool), layout_(std::move(layout)), width_(size_of(layout_.dtype)) {
    array_.reset(layout_);
  }

  [[nodiscard]] const Field& value_type(const Field& /*stored*/) const override { return layout_; }

  void begin_list() override { array_.begin_list(); }
  void end() override { array_.end_list(); }

  void values(const Field& /*type*/, const std::byte* values, int64_t count) override {
    std::copy_n(values, count * width_, array_.add_numbers(count));
  }

  void null(NullPlace place) override {
    null_ = place == NullPlace::kRow;
    array_.add_null();
  }

  void end_row() override {
    damage_ = array_.misfit();
    if (std::exchange(null_, false)) {
      out_->gaps.push_back({row_});
    } else if (damage_.empty()) {
      array_.write(cells_);
    }
    array_.reset(layout_);
    close_row();
  }

 private:
  Field layout_;
  int64_t width_;
  RaggedArray array_;
  bool null_ = false;
};

class PlainValueSink : public ValueSink {
 public:
  PlainValueSink(const Field& field, const BufferPool& pool)
      : ValueSink(field, pool), writer_(cells_) {}

  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): a schema owns the field.
  [[nodiscard]] const Field& value_type(const Field& stored) const override { return stored; }

  void begin_list() override { writer_.begin_list(); }
  void begin_map() override { writer_.begin_map(); }
  void end() override { writer_.end(); }

  void values(const Field& type, const std::byte* values, int64_t count) override {
    if (!type.ragged()) {
      const int64_t width = size_of(type.dtype);
      for (int64_t i = 0; i < count; ++i) write_number(writer_, type, values + (i * width));
      return;
    }
    for (const Cell cell : cells_at(values, count)) {
      if (type.kind == Kind::kString && !is_utf8(text_of(cell))) damage_ = kNotUtf8;
      type.kind == Kind::kString ? writer_.string(text_of(cell)) : writer_.bytes(cell);
    }
  }

  void null(NullPlace place) override {
    if (place != NullPlace::kRow) {
      writer_.null();
    } else if (!holds_own_nulls(field_)) {
      out_->gaps.push_back({row_});
    }
  }

  void end_row() override { close_row(); }

 private:
  NestedWriter writer_;
};

}  // namespace

std::unique_ptr<ValueSink> ValueSink::create(const Field& field, const BufferPool& pool) {
  if (field.kind == Kind::kArray) {
    if (field.shape.empty()) return std::make_unique<NumberSink>(field, pool);
    return std::make_unique<TensorSink>(field, pool);
  }
  if (field.kind == Kind::kList || lists_cells(field.kind))
    return std::make_unique<ListSink>(field, pool);
  if (field.kind != Kind::kNested) return std::make_unique<TextSink>(field, pool);
  if (auto layout = numbers_layout(field))
    return std::make_unique<RaggedArraySink>(field, std::move(*layout), pool);
  return std::make_unique<PlainValueSink>(field, pool);
}

void ValueSink::start(Column& out) {
  out_ = &out;
  row_ = 0;
}

void ValueSink::finish() {
  if (field_.ragged()) cells_.finish(*out_);
}

void ValueSink::key(std::string_view name) {
  static const Field kText{.kind = Kind::kString};
  const Cell cell = cell_of(name);
  values(kText, reinterpret_cast<const std::byte*>(&cell), 1);
}

void ValueSink::close_row() {
  if (!damage_.empty()) {
    cells_.empty_open_cell();
    while (!out_->gaps.empty() && out_->gaps.back().row == row_) out_->gaps.pop_back();
    out_->gaps.push_back({.row = row_, .damage = std::exchange(damage_, {})});
  }
  cells_.close_cell();
  ++row_;
}

}  // namespace headrace::formats
