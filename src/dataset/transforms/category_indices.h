#pragma once

#include <memory>
#include <utility>

#include "dataset/node.h"
#include "dataset/transforms/category_keys.h"

// What `lookup` and `hash` share: replacing each text or integer by an int64.
namespace headrace::dataset {

inline Field indices_for(const Field& input) {
  const bool list = input.kind == Kind::kList || lists_cells(input.kind);
  return {input.name, list ? Kind::kList : Kind::kArray, DType::kInt64, input.shape};
}

/// Replaces each key by `index(key, row, rows)`.
template <typename Index>
class Indices : public ColumnTransform {
 public:
  Indices(Field input, Index index) : input_(std::move(input)), index_(std::move(index)) {}

  [[nodiscard]] bool maps_values() const override { return true; }

  [[gnu::flatten]] void compute(std::span<const Column* const> inputs, Column& out,
                                const RowContext& rows) const override {
    if (!indices_for(input_).ragged()) {
      int64_t* to = out.values.as<int64_t>().data();
      const auto put = [&](int64_t row, std::string_view key) { *to++ = index_(key, row, rows); };
      for_each_key(*inputs[0], input_, rows.size(), put, [] {});
      return;
    }
    CellWriter cells(rows.pool);
    const auto put = [&](int64_t row, std::string_view key) {
      *reinterpret_cast<int64_t*>(cells.extend(sizeof(int64_t))) = index_(key, row, rows);
    };
    for_each_key(*inputs[0], input_, rows.size(), put, [&] { cells.close_cell(); });
    cells.finish(out);
  }

 private:
  Field input_;
  Index index_;
};

template <typename Index>
Node indices_node(const NodePtr& input, Index index) {
  const Field& field = input->field;
  const int64_t growth = field.kind == Kind::kList ? 8 / size_of(field.dtype) : 1;
  return {.field = indices_for(field),
          .cell_bytes = input->cell_bytes * growth,
          .transform = std::make_shared<Indices<Index>>(field, std::move(index)),
          .inputs = {input}};
}

}  // namespace headrace::dataset
