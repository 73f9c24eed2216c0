#include "dataset/packing/document_lengths.h"

#include <atomic>

#include "core/column/row_copy.h"
#include "core/fail.h"
#include "core/host.h"
#include "core/thread/parallel_for.h"
#include "dataset/column_scan.h"

namespace headrace::dataset {
namespace {

/// Gives the length of each row's lists.
class ListLength : public ColumnTransform {
 public:
  explicit ListLength(Schema fields) : fields_(std::move(fields)) {}

  void compute(std::span<const Column* const> inputs, Column& out,
               const RowContext& rows) const override {
    const auto items = [&](size_t column, int64_t row) {
      return std::ssize(inputs[column]->cells[row]) / size_of(fields_[column].dtype);
    };
    for (int64_t row = 0; row < rows.size(); ++row) {
      out.values.as<uint32_t>()[row] = static_cast<uint32_t>(items(0, row));
      for (size_t column = 1; column < inputs.size(); ++column) {
        if (items(column, row) == items(0, row) || rows.bad.has(row)) continue;
        fail<DataError>(
            "pack needs lists of equal lengths, but column '{}' has {} items and column '{}' has "
            "{} in {}",
            fields_[0].name, items(0, row), fields_[column].name, items(column, row),
            rows.locate(row));
      }
    }
  }

 private:
  Schema fields_;
};

/// Returns false if the source does not know the lengths, or if they differ between columns.
bool find_document_lengths(const Plan& plan, std::span<uint32_t> lengths) {
  constexpr int64_t kPartRows = 8192;
  std::atomic<bool> found = std::ranges::none_of(
      plan.columns, [](const NodePtr& node) { return node->transform != nullptr; });
  parallel_for(divide_up(plan.rows(), kPartRows), usable_cpus(), [&](int64_t part, int /*worker*/) {
    if (!found) return;
    const int64_t first = part * kPartRows;
    const std::vector<int64_t> ids = consecutive(first, std::min(kPartRows, plan.rows() - first));
    const std::span<uint32_t> own = lengths.subspan(first, ids.size());
    std::vector<formats::StoredList> lists(ids.size());
    for (const NodePtr& node : plan.columns) {
      const bool known = plan.source->find_lists(ids, node->source_column, lists);
      for (size_t i = 0; node == plan.columns.front() && i < own.size(); ++i)
        own[i] = static_cast<uint32_t>(lists[i].items);
      if (!known || !std::ranges::equal(lists, own, {}, &formats::StoredList::items)) found = false;
    }
  });
  return found;
}

}  // namespace

std::vector<uint32_t> document_lengths(const Plan& plan) {
  std::vector<uint32_t> lengths(plan.rows());
  if (find_document_lengths(plan, lengths)) return lengths;
  const NodePtr node = derive({.field = Field{.name = "length", .dtype = DType::kUInt32},
                               .transform = std::make_shared<ListLength>(schema_of(plan.columns)),
                               .inputs = plan.columns},
                              "list length");
  scan_column(plan, node,
              {.title = "measuring " + plan.source->manifest().title,
               .through_stores = node->lineage.costly_cache},
              [&](const Tile& tile, const ReasonOf& reason_of) {
                for (int64_t row = 0; tile.columns.size() > 1 && row < tile.ids.size(); ++row) {
                  if (reason_of(row).empty()) continue;
                  fail<DataError>(
                      "cannot pack: {}. To leave out such rows, first call filter(lambda row: "
                      "row['{}'] is not None, on_error='skip')",
                      reason_of(row), plan.columns.front()->field.name);
                }
                std::ranges::copy(
                    tile.columns[0].values.as<const uint32_t>().first(tile.ids.size()),
                    lengths.begin() + tile.ids.begin);
              });
  return lengths;
}

}  // namespace headrace::dataset
