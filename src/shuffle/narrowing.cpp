#include "shuffle/narrowing.h"

#include <numeric>

#include "core/fail.h"
#include "shuffle/narrow_codec.h"

namespace headrace {
namespace {

class Narrow : public Transform {
 public:
  explicit Narrow(const Node& wide) : codec_(wide.value_widths), field_(wide.field) {}

  void apply(std::span<const Column* const> inputs, Column& out,
             const RowContext& rows) const override {
    const auto values = inputs[0]->values.as<const float>();
    uint8_t* const bytes = out.values.as<uint8_t>().data();
    if (codec_.narrow(values, bytes)) return;
    const int64_t count = field_.row_values();
    int64_t row = 0;
    while (codec_.narrow(values.subspan(row * count, count), bytes)) ++row;
    fail<DataError>(
        "a column of '{}' holds a value in {} that is outside the range which the "
        "file's statistics give; write the file again",
        field_.name, rows.source.locate(rows.ids[row]));
  }

 private:
  NarrowCodec codec_;
  Field field_;
};

class Widen : public Transform {
 public:
  explicit Widen(const Node& wide) : codec_(wide.value_widths) {}

  void apply(std::span<const Column* const> inputs, Column& out,
             const RowContext& /*rows*/) const override {
    codec_.widen(inputs[0]->values.as<const uint8_t>().data(), out.values.as<float>());
  }

 private:
  NarrowCodec codec_;
};

}  // namespace

std::vector<NodePtr> with_narrow_storage(std::vector<NodePtr> columns) {
  for (NodePtr& column : columns) {
    const std::vector<uint8_t>& widths = column->value_widths;
    const int64_t bytes = std::accumulate(widths.begin(), widths.end(), int64_t{0});
    const bool worthwhile = widths.size() >= 4 && 4 * bytes <= 3 * column->cell_bytes;
    if (column->late || column->field.dtype != DType::kFloat32 || !worthwhile) continue;
    const NodePtr narrow = derive({.field = {.name = column->field.name, .shape = {bytes}},
                                   .transform = std::make_shared<Narrow>(*column),
                                   .inputs = {column}},
                                  "narrow " + std::string(widths.begin(), widths.end()));
    column = derive({.field = column->field,
                     .transform = std::make_shared<Widen>(*column),
                     .inputs = {narrow},
                     .late = true},
                    "widen");
  }
  return columns;
}

}  // namespace headrace
