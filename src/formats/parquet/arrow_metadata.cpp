#include "formats/parquet/arrow_metadata.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/type.h>
#include <arrow/util/base64.h>
#include <arrow/util/key_value_metadata.h>

#include <array>

#include "formats/parquet/tensor_shape.h"

namespace headrace::formats {
namespace {

constexpr std::string_view kLiveKey = "ARROW:extension:name";
constexpr std::string_view kInertKey = "ARROW:extension:kind";

std::string entry(const arrow::Field& field, std::string_view key) {
  return field.metadata() ? field.metadata()->Get(key).ValueOr("") : "";
}

void visit(const arrow::Field& field, const std::string& name, ArrowFieldInfo info, bool in_tensor,
           std::map<std::string, ArrowFieldInfo>& infos) {
  if (info.unsupported.empty()) info.unsupported = entry(field, kUnsupportedKey);
  if (is_tensor_type(entry(field, kInertKey))) {
    const auto shape = tensor_shape(entry(field, "ARROW:extension:metadata"));
    if (shape) info.axes.insert(info.axes.end(), shape->begin(), shape->end());
    if (!shape) info.unsupported = "Tensor with a permuted or unreadable shape";
    in_tensor = true;
  }
  const arrow::DataType& type = *field.type();
  if (type.id() == arrow::Type::STRUCT) {
    for (const auto& child : type.fields()) {
      visit(*child, name + "." + child->name(), info, in_tensor, infos);
    }
  } else if (const auto* list = dynamic_cast<const arrow::BaseListType*>(&type)) {
    const auto* fixed = dynamic_cast<const arrow::FixedSizeListType*>(list);
    if (!in_tensor) info.axes.push_back(fixed != nullptr ? fixed->list_size() : kAnyLength);
    visit(*list->value_field(), name, std::move(info), in_tensor, infos);
  } else {
    if (const auto* duration = dynamic_cast<const arrow::DurationType*>(&type)) {
      constexpr std::array kUnits = {"s", "ms", "us", "ns"};
      info.time_type = std::string("timedelta64[") + kUnits.at(duration->unit()) + "]";
    }
    if (const auto* time = dynamic_cast<const arrow::TimestampType*>(&type))
      info.zone = time->timezone();
    if (const auto* dictionary = dynamic_cast<const arrow::DictionaryType*>(&type))
      info.ordered = dictionary->ordered();
    infos[name] = std::move(info);
  }
}

}  // namespace

std::string without_extension_types(std::string bytes) {
  for (size_t at = bytes.find(kLiveKey); at != std::string::npos; at = bytes.find(kLiveKey, at)) {
    bytes.replace(at, kLiveKey.size(), kInertKey);
  }
  return bytes;
}

std::map<std::string, ArrowFieldInfo> arrow_field_infos(const std::string& encoded_schema) {
  std::string bytes =
      without_extension_types(arrow::util::base64_decode(encoded_schema).ValueOr(""));
  arrow::io::BufferReader stream(arrow::Buffer::FromString(std::move(bytes)));
  arrow::ipc::DictionaryMemo dictionaries;
  const auto schema = arrow::ipc::ReadSchema(&stream, &dictionaries);
  std::map<std::string, ArrowFieldInfo> infos;
  if (!schema.ok()) return infos;
  for (const auto& field : (*schema)->fields()) visit(*field, field->name(), {}, false, infos);
  return infos;
}

}  // namespace headrace::formats
