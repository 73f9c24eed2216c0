#include "formats/arrow/plain_layouts.h"

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include "formats/parquet/arrow_metadata.h"

namespace headrace::formats {
namespace {

std::shared_ptr<arrow::DataType> plain_type(const std::shared_ptr<arrow::DataType>& type) {
  arrow::FieldVector fields = type->fields();
  for (auto& field : fields) field = with_plain_layouts(field);
  switch (type->id()) {
    case arrow::Type::STRING_VIEW:
      return arrow::large_utf8();
    case arrow::Type::BINARY_VIEW:
      return arrow::large_binary();
    case arrow::Type::LIST:
    case arrow::Type::LIST_VIEW:
      return arrow::list(fields[0]);
    case arrow::Type::LARGE_LIST:
    case arrow::Type::LARGE_LIST_VIEW:
      return arrow::large_list(fields[0]);
    case arrow::Type::FIXED_SIZE_LIST:
      return arrow::fixed_size_list(fields[0],
                                    dynamic_cast<arrow::FixedSizeListType&>(*type).list_size());
    case arrow::Type::STRUCT:
      return arrow::struct_(fields);
    case arrow::Type::MAP:
      return arrow::map(fields[0]->type()->field(0)->type(),
                        fields[0]->type()->field(1)->WithName("value"));
    case arrow::Type::DICTIONARY: {
      const auto& dictionary = dynamic_cast<arrow::DictionaryType&>(*type);
      return arrow::dictionary(dictionary.index_type(), plain_type(dictionary.value_type()),
                               dictionary.ordered());
    }
    default:
      return type;
  }
}

}  // namespace

std::shared_ptr<arrow::Field> with_plain_layouts(const std::shared_ptr<arrow::Field>& field) {
  return field->WithType(plain_type(field->type()));
}

std::shared_ptr<arrow::Field> unsupported_placeholder(const arrow::Field& field) {
  return arrow::field(field.name(), arrow::null(),
                      arrow::key_value_metadata({kUnsupportedKey}, {field.type()->ToString()}));
}

}  // namespace headrace::formats
