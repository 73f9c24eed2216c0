#include <unordered_map>

#include "core/fail.h"
#include "core/fingerprint.h"
#include "core/for_each_group.h"
#include "dataset/column_scan.h"
#include "dataset/logical/define_op.h"
#include "dataset/mix/mixture.h"
#include "dataset/transforms/category_keys.h"

namespace headrace::dataset {
namespace {

/// A cursor holds the place of each class.
constexpr size_t kMaxClasses = 65536;

/// Returns the int32 index in `classes` of each row's value.
Buffer class_indices(const Plan& plan, const NodePtr& column, const std::vector<Value>& classes) {
  std::unordered_map<std::string, int32_t, KeyHash, std::equal_to<>> indices;
  Fingerprint name;
  name.add("the classes");
  for (const Value& value : classes) {
    name.add(indices.emplace(key_of(value, column->field), indices.size()).first->first);
  }
  return index_of_rows(
      plan, column, "the classes", name.hex(), sizeof(int32_t),
      [&](const Tile& tile, const ReasonOf& reason_of, const Buffer& out) {
        const auto put = [&](int64_t row, std::string_view key) {
          if (!reason_of(row).empty()) {
            fail<DataError>("balance needs a class for every row: {}. Use filter() or fill_null()",
                            reason_of(row));
          }
          const auto found = indices.find(key);
          if (found == indices.end()) {
            fail<DataError>("column '{}' has changed since balance() read it", column->field.name);
          }
          out.as<int32_t>()[row] = found->second;
        };
        for_each_key(tile.columns[0], column->field, tile.ids.size(), put, [] {});
      });
}

}  // namespace

struct Balance {
  std::string column;
  MixOptions options;
  std::vector<Value> classes;  ///< The first call finds them.

  void apply(Plan& plan) {
    require_unmixed(plan, "balance()");
    const NodePtr node = plan.column(column);
    const Field& field = node->field;
    require_categories("balance", field);
    if (!field.shape.empty() || field.kind == Kind::kList || lists_cells(field.kind)) {
      fail<ArgumentError>("balance needs one class for each row, but column '{}' is {}", column,
                          field.type_name());
    }
    if (classes.empty()) classes = distinct_values(plan, node, 1);
    if (classes.empty() || classes.size() > kMaxClasses) {
      fail<ArgumentError>("balance takes from 1 to {} classes, and column '{}' has {}", kMaxClasses,
                          column, classes.size());
    }
    auto mixture = std::make_shared<Mixture>();
    const Buffer indices = class_indices(plan, node, classes);
    std::vector<int64_t> sizes;
    const formats::Manifest& manifest = plan.source->manifest();
    for_each_group(indices.as<const int32_t>(), [&](int32_t index, std::span<const int64_t> ids) {
      const Buffer members = allocate_buffer(static_cast<int64_t>(ids.size_bytes()));
      std::ranges::copy(ids, members.as<int64_t>().begin());
      const auto hash = static_cast<int64_t>(hash_bytes(std::as_bytes(ids)));
      mixture->sources.push_back(
          {.name = name_of_key(classes[index]),
           .fingerprint = Fingerprint().add(manifest.fingerprint).add(hash).hex(),
           .row_bytes = manifest.row_bytes,
           .key = static_cast<int32_t>(sizes.size()),
           .members = members});
      mixture->keys.push_back(classes[index]);
      mixture->rows.push_back({{0, std::ssize(ids)}, members.as<const int64_t>()});
      sizes.push_back(std::ssize(ids));
    });
    const auto shares = mixture->weigh(options, sizes, std::vector<int64_t>(sizes.size(), 1));
    for (size_t i = 0; i < shares.size(); ++i) mixture->sources[i].shares = shares[i];
    plan.mixture = std::move(mixture);
  }
};
HEADRACE_FIELDS(Balance, column, options, classes)
HEADRACE_OP(Balance)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::balance(const std::string& column, const MixOptions& options) const {
  return dataset::extend_with(*this, dataset::Balance{column, options});
}

}  // namespace headrace
