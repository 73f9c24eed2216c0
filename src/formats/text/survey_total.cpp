#include "formats/text/survey_total.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/fail.h"

namespace headrace::formats {
namespace {

void keep_earlier(Sighting& kept, Sighting other, size_t file) {
  other.file = static_cast<int64_t>(file);
  if (other.line > 0 &&
      (kept.line == 0 || std::tie(other.file, other.line) < std::tie(kept.file, kept.line)))
    kept = std::move(other);
}

}  // namespace

void SurveyTotal::add(TextSurvey part, size_t file, int64_t offset) {
  const std::scoped_lock lock(mutex_);
  total_.bad_rows += part.bad_rows;
  keep_earlier(total_.first_bad, std::move(part.first_bad), file);
  keep_earlier(total_.joined_lines, std::move(part.joined_lines), file);
  for (size_t i = 0; i < part.columns.size(); ++i) {
    ColumnSurvey& more = part.columns[i];
    const std::tuple place(file, offset, i);
    const auto [found, added] = entries_.try_emplace(more.name);
    auto& [first, column] = found->second;
    if (added) column.name = more.name;
    first = added ? place : std::min(first, place);
    column.looks |= more.looks;
    column.item_looks |= more.item_looks;
    column.values += more.values;
    column.bytes += more.bytes;
    column.items += more.items;
    keep_earlier(column.unclear, std::move(more.unclear), file);
    column.words += more.words;
    keep_earlier(column.first_word, std::move(more.first_word), file);
  }
  if (std::cmp_greater(entries_.size(), kMaxTextColumns))
    fail<DataError>("'{}' has over {} columns, which is the limit", title_, kMaxTextColumns);
}

TextSurvey SurveyTotal::finish() {
  std::vector<Entry> entries;
  entries.reserve(entries_.size());
  for (auto& [name, entry] : entries_) entries.push_back(std::move(entry));
  std::ranges::sort(entries, {}, &Entry::first);
  for (Entry& entry : entries) total_.columns.push_back(std::move(entry.column));
  return std::move(total_);
}

}  // namespace headrace::formats
