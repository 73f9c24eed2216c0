#include "dataset/transforms/categories.h"

#include <unordered_map>

#include "core/column/scalar_value.h"
#include "core/fail.h"
#include "core/fingerprint.h"
#include "core/require.h"
#include "dataset/transforms/category_keys.h"
#include "headrace/printable.h"

namespace headrace::dataset {
namespace {

Field indices_for(const Field& input) {
  const bool list = input.kind == Kind::kList || lists_cells(input.kind);
  return {input.name, list ? Kind::kList : Kind::kArray, DType::kInt64, input.shape};
}

/// Replaces each key by `index(key, row, rows)`.
template <typename Index>
class Indices : public ColumnTransform {
 public:
  Indices(Field input, Index index) : input_(std::move(input)), index_(std::move(index)) {}

  void compute(std::span<const Column* const> inputs, Column& out,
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

struct Vocabulary {
  int64_t operator()(std::string_view key, int64_t row, const RowContext& rows) const {
    if (const auto found = indices.find(key); found != indices.end()) return found->second;
    if (unknown || rows.bad.has(row)) return unknown.value_or(0);
    fail<DataError>(
        "column '{}' holds {} in {}, which is not in the vocabulary; add it, or give "
        "lookup an index for such values with unknown=",
        field.name, printable(to_string(value_of(key.substr(0, 200), field))), rows.locate(row));
  }

  Field field;
  std::optional<int64_t> unknown;
  std::unordered_map<std::string, int64_t, KeyHash, std::equal_to<>> indices;
};

}  // namespace

NodePtr lookup_node(const NodePtr& input, std::shared_ptr<const std::vector<Value>> vocabulary,
                    std::optional<int64_t> unknown) {
  require_categories("lookup", input->field);
  Vocabulary table{input->field, unknown};
  Fingerprint arguments;
  arguments.add(unknown ? fmt::to_string(*unknown) : "");
  for (const Value& value : *vocabulary) {
    const auto [entry, added] =
        table.indices.emplace(key_of(value, input->field), table.indices.size());
    if (!added) fail<ArgumentError>("the vocabulary has {} twice", to_string(value));
    arguments.add(entry->first);
  }
  Node node = indices_node(input, std::move(table));
  node.vocabulary = std::move(vocabulary);
  return derive(std::move(node), "lookup " + arguments.hex());
}

NodePtr hash_node(const NodePtr& input, int64_t buckets) {
  require_categories("hash", input->field);
  require_at_least("buckets", buckets, 1);
  const auto bucket = [buckets](std::string_view key, int64_t /*row*/, const RowContext& /*rows*/) {
    return static_cast<int64_t>(hash_bytes(cell_of(key)) % buckets);
  };
  return derive(indices_node(input, bucket), fmt::format("hash {}", buckets));
}

}  // namespace headrace::dataset
