#include "formats/lake/table_schema.h"

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>
#include <parquet/metadata.h>
#include <parquet/properties.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/fail.h"
#include "core/lower_case.h"
#include "formats/parquet/footer.h"
#include "formats/values/text_parsing.h"

namespace headrace::formats {
namespace {

void hash_table_fields(const std::vector<TableField>& fields, Fingerprint& hash) {
  hash.add(std::ssize(fields));
  for (const TableField& field : fields) {
    hash.add(field.name).add(field.id.value_or(-1)).add(std::ssize(field.stored_names));
    for (const std::string& name : field.stored_names) hash.add(name);
    hash_table_fields(field.members, hash);
  }
}

std::optional<int64_t> stored_field_id(const arrow::Field& field) {
  if (!field.metadata()) return std::nullopt;
  const auto id = parse_number<int64_t>(field.metadata()->Get("PARQUET:field_id").ValueOr(""));
  return id >= 0 ? id : std::nullopt;
}

/// The counterpart of `TableField::members`.
arrow::FieldVector stored_members(const arrow::DataType& type) {
  if (type.id() == arrow::Type::STRUCT) return type.fields();
  const bool map = type.id() == arrow::Type::MAP;
  arrow::FieldVector members;
  for (const auto& part : map ? type.field(0)->type()->fields() : type.fields())
    std::ranges::move(stored_members(*part->type()), std::back_inserter(members));
  return members;
}

/// Finds, among the members of one struct of the table, the one that a file's field stands for.
class TableFieldFinder {
 public:
  explicit TableFieldFinder(const std::vector<TableField>& fields) {
    for (const TableField& field : fields) {
      if (field.id) by_id_[*field.id] = &field;
      for (const std::string& name : field.stored_names) {
        by_name_[name] = &field;
        by_name_.emplace(lower_case(name), &field);  // Delta's names ignore case.
      }
    }
  }

  /// Returns null for a field that was dropped.
  [[nodiscard]] const TableField* find(const arrow::Field& stored) const {
    if (const auto id = stored_field_id(stored); id && !by_id_.empty())
      return by_id_.contains(*id) ? by_id_.at(*id) : nullptr;
    for (const std::string& name : {stored.name(), lower_case(stored.name())}) {
      if (by_name_.contains(name)) return by_name_.at(name);
    }
    return nullptr;
  }

 private:
  std::unordered_map<int64_t, const TableField*> by_id_;
  std::unordered_map<std::string, const TableField*> by_name_;
};

struct MatchedField {
  std::string name;   ///< In the table, with dots.
  bool same_members;  ///< Whether all within it has the same names in the file as in the table.
};

/// By the name in the file, with dots.
using MatchedFields = std::unordered_map<std::string, MatchedField>;

/// Returns whether both sides have the same fields under the same names, at any depth.
bool match_fields(const arrow::FieldVector& stored, const std::string& stored_prefix,
                  const std::vector<TableField>& fields, const std::string& prefix,
                  MatchedFields& matched) {
  const TableFieldFinder finder(fields);
  bool same = stored.size() == fields.size();
  for (const auto& own : stored) {
    const TableField* const field = finder.find(*own);
    if (field == nullptr) {
      same = false;
      continue;
    }
    const std::string from = stored_prefix + own->name();
    const std::string to = prefix + field->name;
    const bool same_members =
        match_fields(stored_members(*own->type()), from + '.', field->members, to + '.', matched);
    matched[from] = {to, same_members};
    same = same && same_members && own->name() == field->name;
  }
  return same;
}

MatchedFields match_file(const parquet::FileMetaData& metadata, const std::string& path,
                         const std::vector<TableField>& fields) {
  std::shared_ptr<arrow::Schema> schema;
  const arrow::Status status = parquet::arrow::FromParquetSchema(
      metadata.schema(), parquet::default_arrow_reader_properties(), &schema);
  if (!status.ok())
    fail<DataError>("cannot match the columns of '{}' with its table's: {}", path,
                    status.message());
  const auto has_id = [](const auto& field) { return stored_field_id(*field).has_value(); };
  const auto needs_id = [](const TableField& field) { return field.stored_names.empty(); };
  if (std::ranges::none_of(schema->fields(), has_id) && std::ranges::all_of(fields, needs_id)) {
    fail<DataError>(
        "'{}' has no field ids, so its columns cannot be matched with its table's; set the table's "
        "property schema.name-mapping.default, or rewrite the file",
        path);
  }
  MatchedFields matched;
  match_fields(schema->fields(), "", fields, "", matched);
  return matched;
}

/// An error says "has the type <stored_type> in '<file>', which cannot be read".
Field evolved_field(const Field& field, std::string_view difference) {
  return {.name = field.name,
          .kind = Kind::kUnsupported,
          .stored_type = fmt::format("{}{}", field.type_name(), difference)};
}

}  // namespace

TableSchema::TableSchema(const storage::FileSet& empty_file, std::vector<TableField> fields,
                         bool nested)
    : fields_(std::move(fields)),
      columns_(*read_parquet_footer(*empty_file.open(0), empty_file.files[0], nested).columns) {
  Fingerprint hash = empty_file.fingerprint();
  hash_table_fields(fields_, hash);
  hash_ = hash.hex();
}

void TableSchema::rename(const parquet::FileMetaData& metadata, const std::string& path,
                         std::vector<ParquetColumn>& stored) const {
  if (metadata.num_rows() == 0) return;
  const MatchedFields matched = match_file(metadata, path, fields_);
  std::erase_if(stored,
                [&](const ParquetColumn& column) { return !matched.contains(column.field.name); });
  std::unordered_set<std::string> unread;
  for (const auto& [from, field] : matched) unread.insert(field.name);
  for (ParquetColumn& column : stored) {
    const MatchedField& field = matched.at(column.field.name);
    unread.erase(field.name);
    column.field.name = field.name;
    // A nested value would come with the file's names as its keys.
    if (column.field.kind == Kind::kNested && !field.same_members) {
      column.field = evolved_field(
          column.field,
          " (nested=False reads a struct member by member), with other members than the table's");
    }
  }
  // A field that the file has, but in another form than the table's, must not be read as nulls.
  for (const ParquetColumn& column : columns_) {
    if (unread.contains(column.field.name))
      stored.push_back({.field = evolved_field(column.field, " in the table, but another form")});
  }
}

}  // namespace headrace::formats
