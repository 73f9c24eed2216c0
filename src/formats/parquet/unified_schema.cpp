#include "formats/parquet/unified_schema.h"

#include <algorithm>
#include <limits>
#include <set>
#include <unordered_map>

#include "core/column/cells.h"
#include "core/column/field_lookup.h"
#include "core/fail.h"
#include "formats/lake/table_schema.h"
#include "formats/values/type_promotion.h"

namespace headrace::formats {
namespace {

constexpr std::string_view kLeaveItOut = "leave it out with columns=[...], or rewrite the file";

bool holds_rows(const ParquetFooter& footer) {
  return !footer.row_groups.empty();
}

/// Whether a column of nulls, or of lists that hold no value, can stand for `field`.
bool can_stand_for(const Field& typeless, const Field& field) {
  return typeless.kind == Kind::kArray ? typeless.shape.empty()
                                       : field.kind == Kind::kList || lists_cells(field.kind);
}

}  // namespace

UnifiedSchema::UnifiedSchema(const std::vector<storage::FileInfo>& files,
                             const std::vector<ParquetFooter>& footers,
                             const Partitions& partitions, const ParquetOptions& options,
                             const TableSchema* table)
    : files_(files), footers_(footers), partitions_(partitions) {
  choose(table != nullptr ? candidates(*table) : candidates(options.union_by_name), options);
  for (size_t file = 0; file < footers.size(); ++file) {
    if (holds_rows(footers[file])) match(file, options.union_by_name || table != nullptr);
  }
  for (const Candidate& column : columns_) schema_.push_back(column.field);
}

const Value& UnifiedSchema::constant(size_t file, int column) const {
  static const Value null;
  const int partition = columns_[column].partition;
  return partition < 0 ? null : partitions_.values[file][partition];
}

std::vector<UnifiedSchema::Candidate> UnifiedSchema::candidates(bool of_all_files) const {
  // Writers leave empty files with a made-up schema, or none.
  // A column of nulls may stand for a struct, whose fields only another file shows.
  const auto vagueness = [](const ParquetFooter& footer) {
    return holds_rows(footer) ? std::ranges::count(*footer.columns, true, &ParquetColumn::typeless)
                              : std::numeric_limits<std::ptrdiff_t>::max();
  };
  const size_t first = std::ranges::min_element(footers_, {}, vagueness) - footers_.begin();
  std::vector<Candidate> all;
  std::set<std::string> names;
  std::set<const void*> schemas;
  for (size_t file = first; file < (of_all_files ? footers_.size() : first + 1); ++file) {
    const ParquetFooter& footer = footers_[file];
    if ((file != first && !holds_rows(footer)) || !schemas.insert(footer.columns.get()).second)
      continue;
    for (const ParquetColumn& column : *footer.columns) {
      if (!names.insert(column.field.name).second) continue;
      all.push_back({column.field, column.hidden, column.typeless, file, -1});
    }
  }
  for (int i = 0; i < std::ssize(partitions_.schema); ++i) {
    const Field& field = partitions_.schema[i];
    if (!names.contains(field.name))
      all.push_back({field, partitions_.partial[i], false, first, i});
  }
  return all;
}

std::vector<UnifiedSchema::Candidate> UnifiedSchema::candidates(const TableSchema& table) const {
  const Schema& keys = partitions_.schema;
  std::vector<Candidate> all;
  for (const ParquetColumn& column : table.columns()) {
    all.push_back({column.field, column.hidden, column.typeless, 0, -1});
    const auto key = std::ranges::find(keys, column.field.name, &Field::name);
    if (key == keys.end()) continue;
    all.back().partition = static_cast<int>(key - keys.begin());
    all.back().files_first = partitions_.partial[all.back().partition];
  }
  return all;
}

void UnifiedSchema::choose(const std::vector<Candidate>& all, const ParquetOptions& options) {
  Schema fields;
  for (const Candidate& column : all) fields.push_back(column.field);
  std::vector<bool> chosen(all.size());
  const auto add = [&](size_t index) {
    if (!chosen[index]) columns_.push_back(all[index]);
    chosen[index] = true;
  };
  for (const size_t index : chosen_fields(fields, options.columns)) {
    if (options.columns || !all[index].hidden) add(index);
  }
  shown_ = std::ssize(columns_);
  for (size_t i = 0; i < all.size() && !options.columns; ++i) add(i);
  for (const std::vector<Condition>& conditions : options.filters) {
    for (const Condition& condition : conditions) add(field_index(fields, condition.column));
  }
}

void UnifiedSchema::match(size_t file, bool may_lack) {
  const std::vector<ParquetColumn>& stored = *footers_[file].columns;
  const auto [entry, added] = places_.try_emplace(&stored);
  if (!added) return;
  const std::string& path = files_[file].path;
  std::unordered_multimap<std::string_view, const ParquetColumn*> by_name;
  for (const ParquetColumn& column : stored) by_name.emplace(column.field.name, &column);
  for (Candidate& column : columns_) {
    const ParquetColumn*& place = entry->second.emplace_back();
    const std::string& name = column.field.name;
    if (!column.in_files() || column.field.kind == Kind::kUnsupported) continue;
    const auto found = by_name.find(name);
    if (found == by_name.end()) {
      const auto stands_for_it = [&](const ParquetColumn& other) {
        return other.typeless && name.starts_with(other.field.name + ".");
      };
      if (may_lack || column.hidden || std::ranges::any_of(stored, stands_for_it)) continue;
      fail<DataError>(
          "'{}' lacks the column '{}', which '{}' has; pass union_by_name=True to read "
          "nulls there, {}",
          path, name, files_[column.file].path, kLeaveItOut);
    }
    if (by_name.count(name) > 1) {
      fail<DataError>("'{}' has the column '{}' twice; {}", path, name, kLeaveItOut);
    }
    widen(column, *found->second, file);
    if (column.field.kind == Kind::kUnsupported) continue;
    if (!found->second->typeless || found->second->list_depth > 0) place = found->second;
  }
}

void UnifiedSchema::widen(Candidate& column, const ParquetColumn& stored, size_t file) const {
  if (stored.typeless && can_stand_for(stored.field, column.field)) return;
  if (stored.field.kind == Kind::kUnsupported) {
    column.field = stored.field;
    column.field.stored_type += fmt::format(" in '{}'", files_[file].path);
    return;
  }
  const auto wide = column.typeless && can_stand_for(column.field, stored.field)
                        ? stored.field
                        : promote(column.field, stored.field);
  if (!wide) {
    fail<DataError>("column '{}' is {} in '{}', but {} in '{}'; {}", column.field.name,
                    stored.field.type_name(), files_[file].path, column.field.type_name(),
                    files_[column.file].path, kLeaveItOut);
  }
  if (*wide != column.field) column.file = file;
  column.field = *wide;
  column.typeless = stored.typeless;
}

}  // namespace headrace::formats
