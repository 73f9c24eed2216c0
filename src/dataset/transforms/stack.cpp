#include "dataset/transforms/stack.h"

#include <algorithm>

#include "core/column/cells.h"
#include "core/column/convert.h"
#include "core/fail.h"
#include "dataset/images/decoder_nodes.h"
#include "dataset/transforms/interleave.h"

namespace headrace::dataset {
namespace {

class CastList : public ColumnTransform {
 public:
  CastList(Field from, DType to) : from_(std::move(from)), to_(to) {}

  [[nodiscard]] bool takes_nulls() const override { return true; }

  void compute(std::span<const Column* const> inputs, Column& out,
               const RowContext& rows) const override {
    CellWriter cells(rows.pool);
    std::vector<std::byte> aligned;
    for (int64_t row = 0; row < rows.size(); ++row) {
      aligned.assign(inputs[0]->cells[row].begin(), inputs[0]->cells[row].end());
      const int64_t count = std::ssize(aligned) / size_of(from_.dtype);
      const auto overflow =
          convert(aligned.data(), from_.dtype, cells.extend(count * size_of(to_)), to_, count);
      if (overflow) fail_overflow(from_, *overflow, rows.locate(row), to_);
      cells.close_cell();
    }
    cells.finish(out);
    out.gaps = inputs[0]->gaps;
  }

 private:
  Field from_;
  DType to_;
};

class Stacker : public ColumnTransform {
 public:
  Stacker(const std::vector<NodePtr>& inputs, const Field& out)
      : dtype_(out.dtype), row_bytes_(out.row_bytes()) {
    for (const NodePtr& input : inputs) {
      fields_.push_back(input->field);
      values_.push_back(input->field.row_values());
      if (bands_.back().bytes >= kBandBytes)
        bands_.push_back({widths_.size(), 0, bands_.back().offset + bands_.back().bytes});
      ++bands_.back().count;
      bands_.back().bytes += widths_.emplace_back(input->field.row_values() * size_of(dtype_));
    }
  }

  [[nodiscard]] bool takes_nulls() const override { return true; }
  [[nodiscard]] bool maps_values() const override { return fields_.size() == 1; }

  void compute(std::span<const Column* const> inputs, Column& out,
               const RowContext& rows) const override {
    pass_on_nulls(inputs, out);
    const int64_t count = rows.size();
    if (inputs.size() == 1) {
      convert_rows(0, *inputs[0], {0, count}, out.values.data(), rows);
      return;
    }
    for (const Band& band : bands_) fill_band(band, inputs, out.values.data(), rows);
  }

 private:
  /// Neighbouring inputs that fill a few cache lines of a row. A wide table is stacked a band at a
  /// time, so that its strips are long enough to pay for entering each column.
  struct Band {
    size_t first = 0;
    size_t count = 0;
    int64_t offset = 0;  ///< In a row.
    int64_t bytes = 0;
  };
  static constexpr int64_t kBandBytes = 256;

  /// Converts a strip of each column, then interleaves the strips while they are in the CPU's
  /// cache.
  void fill_band(const Band& band, std::span<const Column* const> inputs, std::byte* out,
                 const RowContext& rows) const {
    const int64_t strip_rows = std::max<int64_t>(16 * kKiB / (band.bytes + 1) / 16 * 16, 16);
    const Buffer strips = rows.pool.allocate(std::min(strip_rows, rows.size()) * band.bytes);
    std::vector<const std::byte*> parts(band.count);
    for (int64_t first = 0; first < rows.size(); first += strip_rows) {
      const Range strip{first, std::min(rows.size(), first + strip_rows)};
      std::byte* free = strips.data();
      for (size_t i = band.first; i < band.first + band.count; ++i) {
        if (fields_[i].dtype == dtype_) {
          parts[i - band.first] = inputs[i]->values.data() + (first * widths_[i]);
          continue;
        }
        convert_rows(i, *inputs[i], strip, free, rows);
        parts[i - band.first] = free;
        free += strip.size() * widths_[i];
      }
      interleave(parts, std::span(widths_).subspan(band.first, band.count), strip.size(),
                 out + (first * row_bytes_) + band.offset, row_bytes_);
    }
  }

  void pass_on_nulls(std::span<const Column* const> inputs, Column& out) const {
    int64_t first = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const int64_t values = values_[i];
      for (const MissingValue& gap : inputs[i]->gaps) {
        const Range own = gap.value == MissingValue::kWholeRow ? Range{0, values}
                                                               : Range{gap.value, gap.value + 1};
        for (int64_t value = own.begin; value < own.end; ++value)
          out.gaps.push_back({gap.row, first + value});
      }
      first += values;
    }
  }

  void convert_rows(size_t index, const Column& column, Range range, std::byte* out,
                    const RowContext& rows) const {
    const Field& field = fields_[index];
    const int64_t values = values_[index];
    const auto overflow =
        convert(column.values.data() + (range.begin * values * size_of(field.dtype)), field.dtype,
                out, dtype_, range.size() * values);
    if (overflow)
      fail_overflow(field, *overflow, rows.locate(range.begin + (overflow->index / values)),
                    dtype_);
  }

  std::vector<Field> fields_;
  std::vector<int64_t> values_;  ///< In a row of each input.
  std::vector<int64_t> widths_;
  std::vector<Band> bands_ = std::vector<Band>(1);
  DType dtype_;
  int64_t row_bytes_;
};

void require_numbers(std::string_view verb, const Field& field) {
  if (!field.ragged()) return;
  std::string_view remedy = field.kind == Kind::kList ? "; pad() it first" : "";
  if (field.kind == Kind::kNested) remedy = "; cast() it to a shape first, such as 'float32[3, 4]'";
  fail<ArgumentError>("{} needs numbers in a fixed shape, but column '{}' is {}{}", verb,
                      field.name, field.type_name(), remedy);
}

NodePtr make_node(Field field, std::vector<NodePtr> inputs, Lineage lineage = {}) {
  auto transform = std::make_shared<Stacker>(inputs, field);
  std::vector<uint8_t> widths;
  for (const NodePtr& input : inputs) {
    // Only a source's own scalars are known; a cast in between may have changed them.
    const bool known =
        !input->transform && input->field.shape.empty() && !input->value_widths.empty();
    widths.insert(widths.end(), input->field.row_values(), known ? input->value_widths[0] : 4);
  }
  return derive({.field = std::move(field),
                 .value_widths = std::move(widths),
                 .lineage = std::move(lineage),
                 .transform = transform,
                 .inputs = std::move(inputs)},
                "stack");
}

}  // namespace

void fail_overflow(const Field& field, const Overflow& overflow, const std::string& place,
                   DType dtype) {
  fail<DataError>("column '{}' holds {} in {}, which does not fit {}; choose a wider dtype",
                  field.name, overflow.value, place, name_of(dtype));
}

NodePtr stack_node(const std::string& name, std::vector<NodePtr> inputs,
                   std::optional<DType> dtype) {
  if (inputs.empty()) fail<ArgumentError>("stack('{}') needs at least one column", name);
  const Field& first = inputs.front()->field;
  int64_t values = 0;
  for (const NodePtr& input : inputs) {
    require_numbers("stack", input->field);
    values += input->field.row_values();
    if (!dtype && input->field.dtype != first.dtype) {
      fail<ArgumentError>("cannot stack '{}' ({}) with '{}' ({}); pass a dtype, such as float32",
                          first.name, name_of(first.dtype), input->field.name,
                          name_of(input->field.dtype));
    }
  }
  Field field{.name = name, .dtype = dtype.value_or(first.dtype), .shape = {values}};
  return make_node(std::move(field), std::move(inputs));
}

NodePtr cast_node(const NodePtr& input, DType dtype) {
  Field field = input->field;
  if (field.kind != Kind::kList) require_numbers("cast", field);
  field.dtype = dtype;
  field.time_type.clear();
  if (field.kind == Kind::kList) field.verbatim = false;
  if (field == input->field) return input;
  if (NodePtr fused = fused_cast(input, dtype)) return fused;
  const Lineage lineage{.classes = input->lineage.classes};
  if (field.kind != Kind::kList) return make_node(std::move(field), {input}, lineage);
  return derive({.field = field,
                 .cell_bytes = input->cell_bytes * size_of(dtype) / size_of(input->field.dtype),
                 .lineage = lineage,
                 .transform = std::make_shared<CastList>(input->field, dtype),
                 .inputs = {input}},
                "cast");
}

}  // namespace headrace::dataset
