#include "dataset/transforms/exact_cast.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/column/cells.h"
#include "core/column/convert.h"
#include "core/column/scalar_value.h"

namespace headrace::dataset {
namespace {

class ExactCaster : public ColumnTransform {
 public:
  ExactCaster(Field from, DType to) : from_(std::move(from)), to_(to) {}

  [[nodiscard]] bool takes_nulls() const override { return true; }
  [[nodiscard]] bool finds_bad_rows() const override { return true; }

  void compute(std::span<const Column* const> inputs, Column& out,
               const RowContext& rows) const override {
    const Column& in = *inputs[0];
    out.gaps = in.gaps;
    if (!from_.ragged() &&
        !convert_exactly(in.values.data(), out.values.data(), rows.size() * from_.row_values()))
      return;
    CellWriter cells(rows.pool);
    std::vector<std::byte> aligned;
    for (int64_t row = 0; row < rows.size(); ++row) {
      const Cell given = from_.ragged() ? in.cells[row]
                                        : in.values.as<const std::byte>().subspan(
                                              row * from_.row_bytes(), from_.row_bytes());
      aligned.assign(given.begin(), given.end());
      const int64_t count = std::ssize(given) / size_of(from_.dtype);
      const int64_t bytes = count * size_of(to_);
      std::byte* const to =
          from_.ragged() ? cells.extend(bytes) : out.values.data() + (row * bytes);
      if (const auto misfit = convert_exactly(aligned.data(), to, count)) {
        std::fill_n(to, bytes, std::byte{0});
        rows.bad.add(row, fmt::format("cannot read column '{}' in {}: {} would change as {}",
                                      from_.name, rows.locate(row), *misfit, name_of(to_)));
      }
      if (from_.ragged()) cells.close_cell();
    }
    if (from_.ragged()) cells.finish(out);
  }

 private:
  /// Returns the first number that does not fit.
  std::optional<std::string> convert_exactly(const std::byte* from, std::byte* to,
                                             int64_t count) const {
    if (const auto overflow = convert(from, from_.dtype, to, to_, count)) return overflow->value;
    if (to_ >= DType::kFloat16 || (from_.dtype != DType::kFloat64 && to_ != DType::kBool))
      return std::nullopt;
    for (int64_t i = 0; i < count; ++i) {
      // From 2^53 on, the float may be a whole number that was rounded when it was parsed.
      const Exact given = load_exact(from + (i * size_of(from_.dtype)), from_.dtype);
      if (given != load_exact(to + (i * size_of(to_)), to_) || std::abs(given) >= 0x1p53)
        return fmt::to_string(static_cast<double>(given));
    }
    return std::nullopt;
  }

  Field from_;
  DType to_;
};

}  // namespace

NodePtr exact_cast_node(const NodePtr& input, DType dtype) {
  if (input->field.dtype == dtype) return input;
  Node node{.field = input->field,
            .cell_bytes = input->cell_bytes * size_of(dtype) / size_of(input->field.dtype),
            .transform = std::make_shared<ExactCaster>(input->field, dtype),
            .inputs = {input}};
  node.field.dtype = dtype;
  return derive(std::move(node), "exact cast");
}

}  // namespace headrace::dataset
