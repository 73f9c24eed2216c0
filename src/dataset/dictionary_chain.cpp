#include "dataset/dictionary_chain.h"

#include <algorithm>
#include <numeric>

#include "core/column/row_copy.h"
#include "core/column/take.h"
#include "dataset/gaps.h"

namespace headrace::dataset {

formats::Dictionary::Results DictionaryChain::results_for(const formats::Dictionary& dictionary,
                                                          const RowContext& rows) const {
  constexpr int64_t kStripEntries = 2048;
  const int64_t width = nodes_.back()->field.row_bytes();
  formats::Dictionary::Results results{rows.pool.allocate(dictionary.size() * width)};
  const auto mark_unusable = [&](int64_t entry) {
    results.unusable.resize(dictionary.size());
    results.unusable[entry] = 1;
  };
  for (int64_t first = 0; first < dictionary.size(); first += kStripEntries) {
    const int64_t count = std::min(kStripEntries, dictionary.size() - first);
    std::vector<uint32_t> indices(count);
    std::iota(indices.begin(), indices.end(), first);
    // No message about an entry is ever shown, so any row can stand for it.
    const std::vector<int64_t> ids(count, rows.ids.front());
    BadRows bad(/*tolerated=*/true);
    const RowContext entries{ids, rows.seed, rows.epoch, rows.source, rows.pool, bad};
    Column column = allocate_column(nodes_.front()->inputs[0]->field, count, rows.pool);
    dictionary.decode(indices, column, rows.pool);
    for (const NodePtr& node : nodes_) {
      report_gaps(column, *node->inputs[0], !node->transform->takes_nulls(), entries);
      Column next = node == nodes_.back()
                        ? Column{results.values.slice(first * width, count * width)}
                        : allocate_column(node->field, count, rows.pool);
      node->transform->apply(std::array<const Column*, 1>{&column}, std::array{&next}, entries);
      column = std::move(next);
    }
    for (const MissingValue& gap : column.gaps) mark_unusable(first + gap.row);
    for (const auto& [row, reason] : bad.reasons()) mark_unusable(first + row);
  }
  return results;
}

bool DictionaryChain::compute(const formats::DictionaryColumn& input, Column& out,
                              const RowContext& rows) const {
  const formats::Dictionary::Results& results =
      input.dictionary->results(nodes_.back()->signature, [&]() -> formats::Dictionary::Results {
        try {
          return results_for(*input.dictionary, rows);
        } catch (const DataError&) {
          return {};  // The entry that failed may be in no row that is read.
        }
      });
  const auto indices = input.indices.as<const uint32_t>();
  const auto unusable = [&](uint32_t index) { return results.unusable[index] != 0; };
  if (results.values.size() == 0 ||
      (!results.unusable.empty() && std::ranges::any_of(indices, unusable))) {
    return false;
  }
  take_values(results.values.data(), nodes_.back()->field.row_bytes(), indices, out.values.data());
  return true;
}

}  // namespace headrace::dataset
