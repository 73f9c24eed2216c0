#include "dataset/packing/document_reader.h"

#include <algorithm>

#include "core/column/row_copy.h"
#include "core/fail.h"
#include "core/thread/cancellation.h"

namespace headrace::dataset {

formats::StoredList DocumentReader::list_of(size_t column, const Column& rows, int64_t row) const {
  const DType dtype = origin_.manifest().schema[columns_[column]].dtype;
  return {std::ssize(rows.cells[row]) / size_of(dtype), rows.cells[row].data(), dtype};
}

/// No row was bad when the packs were decided.
void DocumentReader::refuse_gaps(const Column& column, std::span<const int64_t> ids) const {
  if (column.gaps.empty()) return;
  const MissingValue& gap = column.gaps.front();
  fail<DataError>("{} was packed, and can no longer be read: {}", origin_.locate(ids[gap.row]),
                  gap.damage.empty() ? "it has a null" : gap.damage);
}

std::vector<DocumentLists> DocumentReader::take(std::span<const int64_t> ids) {
  std::vector<DocumentLists> lists(columns_.size(), DocumentLists(ids.size()));
  const auto in_memory = [](const formats::StoredList& list) { return list.values != nullptr; };
  bool found = true;
  for (size_t i = 0; found && i < columns_.size(); ++i) {
    found =
        origin_.find_lists(ids, columns_[i], lists[i]) && std::ranges::all_of(lists[i], in_memory);
  }
  if (found) {
    // Most documents are too short for the CPU to start reading ahead by itself.
    for (const formats::StoredList& list : lists.front()) __builtin_prefetch(list.values);
    return lists;
  }
  // Neighbouring packs share the document that is cut between them.
  std::vector<int64_t> distinct;
  std::ranges::unique_copy(ids, std::back_inserter(distinct));
  taken_.assign(columns_.size(), {});
  origin_.take(distinct, columns_, taken_, pool_);
  for (size_t i = 0; i < columns_.size(); ++i) {
    refuse_gaps(taken_[i], distinct);
    for (size_t at = 0, row = 0; at < ids.size(); ++at) {
      if (distinct[row] != ids[at]) ++row;
      lists[i][at] = list_of(i, taken_[i], static_cast<int64_t>(row));
    }
  }
  return lists;
}

void DocumentReader::scan_tile(int64_t end) {
  check_cancelled();
  const formats::Manifest& manifest = origin_.manifest();
  const int64_t block = manifest.block_of(ahead_.begin);
  if (ahead_.size() == 0) {
    ahead_.end = std::min(end, manifest.block_ids(block).end);
    scanner_.reset();
    scanner_ = origin_.scan(ahead_, columns_, pool_);
  }
  int64_t row_bytes = 64;
  for (const int column : columns_) row_bytes += origin_.cell_bytes(block, column);
  const int64_t rows = std::min(ahead_.size(), divide_up(kDocumentTileBytes, row_bytes));
  HeldRows& tile = tiles_.emplace_back(
      HeldRows{{ahead_.begin, ahead_.begin + rows}, std::vector<Column>(columns_.size())});
  scanner_->next(rows, tile.columns);
  for (Column& column : tile.columns) {
    refuse_gaps(column, consecutive(ahead_.begin, rows));
    copy_cells(column, pool_);  // The origin's cells last only until its next call.
  }
  ahead_.begin += rows;
}

std::vector<DocumentLists> DocumentReader::scan(std::span<const int64_t> ids, Range scope,
                                                int64_t end) {
  while (!tiles_.empty() && tiles_.front().ids.end <= scope.begin) tiles_.pop_front();
  if (ahead_.begin < scope.begin) ahead_ = {scope.begin, scope.begin};
  while (ahead_.begin <= ids.back()) scan_tile(end);
  std::vector<DocumentLists> lists(columns_.size());
  for (const int64_t id : ids) {
    const HeldRows& tile = *std::ranges::upper_bound(
        tiles_, id, {}, [](const HeldRows& held) { return held.ids.end; });
    for (size_t i = 0; i < columns_.size(); ++i)
      lists[i].push_back(list_of(i, tile.columns[i], id - tile.ids.begin));
  }
  return lists;
}

}  // namespace headrace::dataset
