#include "formats/arrow/ipc_schema.h"

#include <arrow/buffer.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/message.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/type.h>
#include <arrow/util/base64.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>
#include <parquet/exception.h>
#include <parquet/properties.h>

#include <algorithm>
#include <array>

#include "formats/arrow/ipc_message.h"
#include "formats/arrow/plain_layouts.h"
#include "formats/parquet/arrow_metadata.h"

namespace headrace::formats {
namespace {

using ArrayForm = ArrayLayout::Form;

template <typename T>
T intact(arrow::Result<T> result) {
  if (!result.ok()) throw IpcDamage(result.status().message());
  return std::move(result).ValueUnsafe();
}

int64_t time_unit_of(const arrow::DataType& type) {
  constexpr std::array<int64_t, 4> kUnits = {1'000'000'000, 1'000'000, 1'000, 1};
  if (type.id() == arrow::Type::DATE32) return 86'400 * kUnits[0];
  if (type.id() == arrow::Type::DATE64) return kUnits[1];
  if (const auto* time = dynamic_cast<const arrow::TimestampType*>(&type))
    return kUnits.at(time->unit());
  if (const auto* time = dynamic_cast<const arrow::TimeType*>(&type))
    return kUnits.at(time->unit());
  return 0;
}

/// Returns the form and the width of a type, or nothing if it cannot be read.
std::optional<std::pair<ArrayForm, int64_t>> form_of(const arrow::DataType& type) {
  using arrow::Type;
  switch (type.id()) {
    case Type::NA:
      return {{ArrayForm::kNull, 0}};
    case Type::BOOL:
      return {{ArrayForm::kBits, 0}};
    case Type::STRING:
    case Type::BINARY:
      return {{ArrayForm::kBinary, 4}};
    case Type::LARGE_STRING:
    case Type::LARGE_BINARY:
      return {{ArrayForm::kBinary, 8}};
    case Type::STRING_VIEW:
    case Type::BINARY_VIEW:
      return {{ArrayForm::kView, 0}};
    case Type::DICTIONARY:
      return {{ArrayForm::kDictionary, type.byte_width()}};
    case Type::STRUCT:
      return {{ArrayForm::kStruct, 0}};
    case Type::FIXED_SIZE_LIST:
      return {
          {ArrayForm::kFixedList, dynamic_cast<const arrow::FixedSizeListType&>(type).list_size()}};
    case Type::LIST:
    case Type::LARGE_LIST:
      return {{ArrayForm::kList, type.id() == Type::LIST ? 4 : 8}};
    case Type::LIST_VIEW:
    case Type::LARGE_LIST_VIEW:
      return {{ArrayForm::kListView, type.id() == Type::LIST_VIEW ? 4 : 8}};
    case Type::MAP:
      return {{ArrayForm::kMap, 4}};
    default:
      if (type.byte_width() <= 0) return std::nullopt;
      return {{ArrayForm::kFixed, type.byte_width()}};
  }
}

/// Numbers the arrays and buffers of a record batch, in the order in which it holds them.
class LayoutWalk {
 public:
  LayoutWalk(const arrow::ipc::DictionaryMemo& dictionaries, bool old_unions)
      : dictionaries_(dictionaries), old_unions_(old_unions) {}

  /// Returns nothing if a part of the field cannot be read.
  std::optional<ArrayLayout> top_level(const arrow::Field& field, int index, int64_t first_leaf) {
    readable_ = true;
    path_ = {index};
    leaves_ = first_leaf;
    ArrayLayout layout = visit(*field.type());
    return readable_ ? std::optional(std::move(layout)) : std::nullopt;
  }

 private:
  ArrayLayout visit(const arrow::DataType& type) {
    const auto form = form_of(type);
    readable_ = readable_ && form && form->second >= 0;
    ArrayLayout layout{.form = form ? form->first : ArrayForm::kNull,
                       .width = form ? form->second : 0,
                       .nanoseconds = time_unit_of(type),
                       .node = nodes_++,
                       .buffer = buffers_,
                       .views = views_,
                       .leaves = {leaves_, leaves_ + 1}};
    buffers_ += buffer_count(type);
    if (layout.form == ArrayForm::kView) ++views_;
    if (layout.form == ArrayForm::kDictionary) add_dictionary(type, layout);
    for (int i = 0; i < type.num_fields(); ++i) {
      path_.push_back(i);
      layout.children.emplace_back(visit(*type.field(i)->type())).name = type.field(i)->name();
      path_.pop_back();
    }
    if (layout.form == ArrayForm::kMap) {
      layout.children.at(0).children.at(0).name = "key";
      layout.children.at(0).children.at(1).name = "value";
    }
    if (layout.is_leaf()) ++leaves_;
    layout.leaves.end = leaves_;
    return layout;
  }

  [[nodiscard]] int64_t buffer_count(const arrow::DataType& type) const {
    if (type.id() == arrow::Type::NA || type.id() == arrow::Type::RUN_END_ENCODED) return 0;
    const bool lacks_nulls =
        dynamic_cast<const arrow::UnionType*>(&type) != nullptr && !old_unions_;
    return std::ssize(type.layout().buffers) - (lacks_nulls ? 1 : 0);
  }

  /// A dictionary's values come in record batches of their own.
  void add_dictionary(const arrow::DataType& type, ArrayLayout& layout) {
    const auto& dictionary = dynamic_cast<const arrow::DictionaryType&>(type);
    layout.dictionary_id = intact(dictionaries_.fields().GetFieldId(path_));
    layout.signed_indices =
        dynamic_cast<const arrow::IntegerType&>(*dictionary.index_type()).is_signed();
    const auto form = form_of(*dictionary.value_type());
    readable_ = readable_ && form && form->first < ArrayForm::kDictionary;
    if (!readable_) return;
    layout.children.push_back({.form = form->first,
                               .width = form->second,
                               .nanoseconds = time_unit_of(*dictionary.value_type()),
                               .leaves = layout.leaves});
  }

  const arrow::ipc::DictionaryMemo& dictionaries_;
  bool old_unions_;
  bool readable_ = true;
  std::vector<int> path_;
  int64_t nodes_ = 0;
  int64_t buffers_ = 0;
  int64_t views_ = 0;
  int64_t leaves_ = 0;
};

/// Returns null if Parquet cannot store the schema.
std::shared_ptr<parquet::SchemaDescriptor> parquet_schema_of(const arrow::Schema& schema) {
  std::shared_ptr<parquet::SchemaDescriptor> stored;
  try {
    const auto& properties = parquet::default_writer_properties();
    return parquet::arrow::ToParquetSchema(&schema, *properties, &stored).ok() ? stored : nullptr;
  } catch (const parquet::ParquetException&) {
    return nullptr;
  }
}

std::vector<ParquetColumn> columns_through_parquet(const arrow::Schema& schema,
                                                   const arrow::KeyValueMetadata* given,
                                                   bool nested) {
  const auto stored = parquet_schema_of(schema);
  if (!stored) throw IpcDamage("its schema is malformed");
  const auto metadata = given != nullptr ? given->Copy() : arrow::key_value_metadata({}, {});
  const auto serialized = intact(arrow::ipc::SerializeSchema(schema));
  std::ignore = metadata->Set(kArrowSchemaKey, arrow::util::base64_encode(serialized->ToString()));
  return parquet_columns(*stored, metadata.get(), nested);
}

}  // namespace

const ArrayLayout& IpcSchema::field_of(const ParquetColumn& column) const {
  return *std::ranges::upper_bound(fields, column.leaf, {},
                                   [](const ArrayLayout& field) { return field.leaves.end; });
}

IpcSchema ipc_schema(Cell metadata, bool nested) {
  const IpcMessage head(metadata);
  if (head.type != IpcMessage::Type::kSchema) throw IpcDamage("it starts with no schema");
  const auto message = intact(arrow::ipc::Message::Open(
      arrow::Buffer::FromString(without_extension_types(std::string(text_of(metadata)))), nullptr));
  arrow::ipc::DictionaryMemo dictionaries;
  const auto schema = intact(arrow::ipc::ReadSchema(*message, &dictionaries));
  if (!schema->is_native_endian()) throw IpcDamage("its numbers are big-endian");
  LayoutWalk walk(dictionaries, head.old_unions);
  IpcSchema parsed;
  arrow::FieldVector storable;
  for (int i = 0; i < schema->num_fields(); ++i) {
    const auto& field = schema->field(i);
    const int64_t leaf = i == 0 ? 0 : parsed.fields.back().leaves.end;
    std::optional<ArrayLayout> layout = walk.top_level(*field, i, leaf);
    const auto plain = layout ? with_plain_layouts(field) : nullptr;
    const auto stored = plain ? parquet_schema_of(arrow::Schema({plain})) : nullptr;
    const bool readable = stored && stored->num_columns() == layout->leaves.size();
    storable.push_back(readable ? plain : unsupported_placeholder(*field));
    parsed.fields.push_back(readable ? std::move(*layout)
                                     : ArrayLayout{.leaves = {leaf, leaf + 1}});
  }
  parsed.columns =
      columns_through_parquet(arrow::Schema(storable), schema->metadata().get(), nested);
  return parsed;
}

}  // namespace headrace::formats
