#include <unordered_map>

#include "core/column/scalar_value.h"
#include "core/fail.h"
#include "core/fingerprint.h"
#include "dataset/logical/define_op.h"
#include "dataset/transforms/category_indices.h"
#include "dataset/verbs/pad.h"
#include "headrace/printable.h"

namespace headrace::dataset {
namespace {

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

NodePtr lookup_node(const NodePtr& input, std::shared_ptr<const std::vector<Value>> vocabulary,
                    std::optional<int64_t> unknown) {
  require_categories("lookup", input->field);
  Vocabulary table{input->field, unknown};
  Fingerprint words;
  for (const Value& value : *vocabulary) {
    const auto [entry, added] =
        table.indices.emplace(key_of(value, input->field), table.indices.size());
    if (!added) fail<ArgumentError>("the vocabulary has {} twice", to_string(value));
    words.add(entry->first);
  }
  Node node = indices_node(input, std::move(table));
  node.vocabulary = std::move(vocabulary);
  node.lineage.categories = words.hex();
  return derive(std::move(node),
                fmt::format("lookup {} {}", words.hex(), unknown ? fmt::to_string(*unknown) : ""));
}

}  // namespace

struct Lookup {
  std::string column;
  std::shared_ptr<const std::vector<Value>> vocabulary;
  std::optional<int64_t> unknown;

  void apply(Plan& plan) const {
    if (!vocabulary) fail<ArgumentError>("lookup needs a vocabulary");
    const NodePtr input = plan.column(column);
    require_unpadded("lookup", input->field);
    const NodePtr indices = lookup_node(input, vocabulary, unknown);
    plan.replace(input, indices);
    plan.categories += indices->lineage.categories;
  }
};
HEADRACE_FIELDS(Lookup, column, vocabulary, unknown)
HEADRACE_OP(Lookup)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::lookup(const std::string& column, const std::vector<Value>& vocabulary,
                        std::optional<int64_t> unknown) const {
  const auto words = std::make_shared<const std::vector<Value>>(vocabulary);
  return dataset::extend_with(*this, dataset::Lookup{column, words, unknown});
}

}  // namespace headrace
