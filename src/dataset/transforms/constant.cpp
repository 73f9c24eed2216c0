#include "dataset/transforms/constant.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

namespace headrace::dataset {
namespace {

class Constant : public ColumnTransform {
 public:
  Constant(bool ragged, std::optional<int32_t> number) : ragged_(ragged), number_(number) {}

  [[nodiscard]] bool finds_bad_rows() const override { return !number_; }

  void compute(std::span<const Column* const> /*inputs*/, Column& out,
               const RowContext& rows) const override {
    if (ragged_) {
      out.cells.resize(rows.size());
    } else if (number_.value_or(0) == 0) {
      std::ranges::fill(out.values.as<std::byte>(), std::byte{0});
    } else {
      std::ranges::fill(out.values.as<int32_t>(), number_.value_or(0));
    }
    for (int64_t row = 0; !number_ && row < rows.size(); ++row) out.gaps.push_back({row});
  }

 private:
  bool ragged_;
  std::optional<int32_t> number_;  ///< Unset for a null.
};

class Counting : public ColumnTransform {
 public:
  explicit Counting(std::vector<int64_t> row) : row_(std::move(row)) {}

  void compute(std::span<const Column* const> /*inputs*/, Column& out,
               const RowContext& rows) const override {
    auto to = out.values.as<int64_t>().begin();
    for (int64_t row = 0; row < rows.size(); ++row) to = std::ranges::copy(row_, to).out;
  }

 private:
  std::vector<int64_t> row_;
};

}  // namespace

NodePtr counting_node(const Field& field, int64_t first, int64_t step) {
  std::vector<int64_t> row(field.row_values());
  for (int64_t i = 0; i < std::ssize(row); ++i) row[i] = first + (i * step);
  return derive({.field = field, .transform = std::make_shared<Counting>(std::move(row))},
                fmt::format("counting {} {}", first, step));
}

NodePtr constant_node(const Field& field, int32_t number) {
  return derive({.field = field, .transform = std::make_shared<Constant>(field.ragged(), number)},
                fmt::format("constant {}", number));
}

NodePtr null_node(const Field& field) {
  return derive(
      {.field = field, .transform = std::make_shared<Constant>(field.ragged(), std::nullopt)},
      "null");
}

}  // namespace headrace::dataset
