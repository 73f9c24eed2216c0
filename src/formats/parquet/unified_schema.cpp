#include "formats/parquet/unified_schema.h"

#include <algorithm>
#include <limits>
#include <set>
#include <unordered_map>

#include "core/column/cells.h"
#include "core/column/field_lookup.h"
#include "core/column/ragged_array.h"
#include "core/fail.h"
#include "formats/lake/table_schema.h"
#include "formats/parquet/class_names.h"
#include "formats/values/type_promotion.h"
#include "headrace/warning.h"

namespace headrace::formats {
namespace {

constexpr std::string_view kLeaveItOut = "leave it out with columns=[...], or rewrite the file";

/// Whether a column of nulls, or of lists that hold no value, can stand for `field`.
bool can_stand_for(const Field& typeless, const Field& field) {
  if (typeless.kind == Kind::kArray) return typeless.shape.empty();
  if (field.kind != Kind::kNested)
    return typeless.kind != Kind::kNested && (field.kind == Kind::kList || lists_cells(field.kind));
  const std::optional<Field> layout = numbers_layout(field);
  return !layout || layout->shape.size() >= numbers_layout(typeless).value_or(Field()).shape.size();
}

/// Nested columns that differ from file to file are an error only once they are read.
void make_unsupported(Field& field, std::string why) {
  field = {.name = field.name, .kind = Kind::kUnsupported, .stored_type = std::move(why)};
}

}  // namespace

UnifiedSchema::UnifiedSchema(const std::vector<storage::FileInfo>& files,
                             std::vector<FileColumns> file_columns, const Partitions& partitions,
                             const ParquetOptions& options, const TableSchema* table)
    : files_(files),
      file_columns_(std::move(file_columns)),
      partitions_(partitions),
      declared_(table != nullptr) {
  choose(table != nullptr ? candidates(*table) : candidates(options.union_by_name), options);
  for (size_t file = 0; file < files.size(); ++file) {
    if (file_columns_[file].holds_rows) match(file, options);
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
  const auto vagueness = [](const FileColumns& own) {
    return own.holds_rows ? std::ranges::count(*own.columns, true, &ParquetColumn::typeless)
                          : std::numeric_limits<std::ptrdiff_t>::max();
  };
  const size_t first =
      std::ranges::min_element(file_columns_, {}, vagueness) - file_columns_.begin();
  std::vector<Candidate> all;
  std::set<std::string> names;
  std::set<const void*> schemas;
  for (size_t file = first; file < (of_all_files ? files_.size() : first + 1); ++file) {
    const FileColumns& own = file_columns_[file];
    if ((file != first && !own.holds_rows) || !schemas.insert(own.columns).second) continue;
    for (const ParquetColumn& column : *own.columns) {
      if (!names.insert(column.field.name).second) continue;
      // pandas stores an index that has no name, but only if it is not a plain range.
      const bool stray = !of_all_files && column.field.name.starts_with("__index_level_") &&
                         some_file_lacks(column.field.name);
      all.push_back({column.field, column.hidden || stray, column.typeless, file, -1});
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
    all.back().logical_types = {logical_type_of(column)};
    const auto key = std::ranges::find(keys, column.field.name, &Field::name);
    if (key == keys.end()) continue;
    all.back().partition = static_cast<int>(key - keys.begin());
    all.back().files_first = partitions_.partial[all.back().partition];
  }
  return all;
}

bool UnifiedSchema::some_file_lacks(const std::string& name) const {
  const auto named = [&](const ParquetColumn& column) { return column.field.name == name; };
  return std::ranges::any_of(file_columns_, [&](const FileColumns& own) {
    return own.holds_rows && std::ranges::none_of(*own.columns, named);
  });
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

void UnifiedSchema::match(size_t file, const ParquetOptions& options) {
  const std::vector<ParquetColumn>& stored = *file_columns_[file].columns;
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
      check_lacking(column, file, options);
      continue;
    }
    if (by_name.count(name) > 1) {
      fail<DataError>("'{}' has the column '{}' twice; {}", path, name, kLeaveItOut);
    }
    widen(column, *found->second, file);
    if (column.field.kind == Kind::kUnsupported) continue;
    if (!declared_ && !found->second->typeless)
      column.logical_types.insert(logical_type_of(*found->second));
    if (!found->second->typeless || found->second->list_depth > 0) place = found->second;
  }
}

void UnifiedSchema::check_lacking(Candidate& column, size_t file,
                                  const ParquetOptions& options) const {
  const std::string& name = column.field.name;
  const auto stands_for_it = [&](const ParquetColumn& other) {
    return other.typeless && name.starts_with(other.field.name + ".");
  };
  if (options.union_by_name || declared_ || column.hidden ||
      std::ranges::any_of(*file_columns_[file].columns, stands_for_it))
    return;
  if (column.field.kind == Kind::kNested && !options.nested && !options.columns) {
    make_unsupported(column.field, fmt::format("{} that '{}' lacks, without union_by_name=True",
                                               column.field.type_name(), files_[file].path));
    return;
  }
  fail<DataError>(
      "'{}' lacks the column '{}', which '{}' has; pass union_by_name=True to read nulls there, {}",
      files_[file].path, name, files_[column.file].path, kLeaveItOut);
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
  if (!wide && (column.field.kind == Kind::kNested || stored.field.kind == Kind::kNested)) {
    make_unsupported(column.field, fmt::format("{} in '{}', but {} in '{}'",
                                               stored.field.type_name(), files_[file].path,
                                               column.field.type_name(), files_[column.file].path));
    return;
  }
  if (!wide) {
    fail<DataError>("column '{}' is {} in '{}', but {} in '{}'; {}", column.field.name,
                    stored.field.type_name(), files_[file].path, column.field.type_name(),
                    files_[column.file].path, kLeaveItOut);
  }
  if (*wide != column.field) column.file = file;
  column.field = *wide;
  column.typeless = stored.typeless;
}

std::vector<LogicalTypes> UnifiedSchema::logical_types() const {
  std::vector<LogicalTypes> types;
  types.reserve(columns_.size());
  for (const Candidate& column : columns_) types.push_back(column.logical_types);
  return types;
}

const std::vector<std::string>* UnifiedSchema::classes_in_files(int column) const {
  static const std::vector<std::string> kNone;
  const std::vector<std::string>* found = nullptr;
  size_t first = 0;
  for (size_t file = 0; file < files_.size(); ++file) {
    const ParquetColumn* const own =
        file_columns_[file].holds_rows ? stored(file, column) : nullptr;
    if (own == nullptr || own->classes.empty() || &own->classes == found) continue;
    if (found != nullptr && *found != own->classes) {
      warn(
          fmt::format("column '{}' has other class names in '{}' than in '{}', so equal numbers "
                      "mean different things; read the files apart, and renumber it",
                      schema_[column].name, files_[file].path, files_[first].path));
      return &kNone;
    }
    found = &own->classes;
    first = file;
  }
  return found;
}

std::map<int, std::shared_ptr<const std::vector<std::string>>> UnifiedSchema::classes(
    const storage::FileSet& files, bool from_info_file) const {
  using Names = const std::vector<std::string>;
  std::map<int, std::shared_ptr<Names>> classes;
  for (int column = 0; column < std::ssize(schema_); ++column) {
    Names* const names = classes_in_files(column);
    from_info_file = from_info_file && names == nullptr;
    if (names != nullptr && !names->empty()) classes[column] = std::make_shared<Names>(*names);
  }
  if (!from_info_file) return classes;
  const ClassNames beside = class_names_beside(files);
  for (int column = 0; column < std::ssize(schema_); ++column) {
    const auto names = beside.find(schema_[column].name);
    if (names != beside.end()) classes[column] = std::make_shared<Names>(names->second);
  }
  return classes;
}

}  // namespace headrace::formats
