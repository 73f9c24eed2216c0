#include "plan_values.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <nlohmann/json.hpp>

namespace headrace::python {
namespace {

nlohmann::json argument_json(nb::handle value) {
  if (value.is_none()) return {};
  if (nb::isinstance<nb::bool_>(value)) return nb::cast<bool>(value);
  if (nb::isinstance<nb::float_>(value)) return nb::cast<double>(value);
  if (nb::isinstance<nb::bytes>(value)) return from_bytes(nb::borrow<nb::bytes>(value));
  if (nb::isinstance<nb::str>(value)) return argument_json(value.attr("encode")());
  if (nb::isinstance<nb::int_>(value)) {
    int64_t number = 0;
    return nb::try_cast(value, number) ? nlohmann::json(number)
                                       : nlohmann::json(nb::cast<uint64_t>(value));
  }
  if (nb::isinstance<nb::dict>(value)) {
    nlohmann::json object = nlohmann::json::object();
    for (const auto [name, item] : nb::borrow<nb::dict>(value))
      object[nb::cast<std::string>(name)] = argument_json(item);
    return object;
  }
  nlohmann::json array = nlohmann::json::array();
  for (const nb::handle item : value) array.push_back(argument_json(item));
  return array;
}

}  // namespace

std::string encode_arguments(nb::handle arguments) {
  std::string bytes;
  nlohmann::json::to_cbor(argument_json(arguments), bytes);
  return bytes;
}

nb::object from_value(const Value& value) {
  return std::visit(
      []<typename T>(const T& held) -> nb::object {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return nb::none();
        } else if constexpr (std::is_same_v<T, Time>) {
          nb::dict time;
          time["count"] = held.count;
          time["type"] = held.type;
          return time;
        } else if constexpr (std::is_same_v<T, std::string>) {
          return to_bytes(held);
        } else {
          return nb::cast(held);
        }
      },
      value);
}

Field to_field(nb::handle parts) {
  const auto type = nb::cast<std::string>(parts[2]);
  const bool time = type.starts_with("datetime64[") || type.starts_with("timedelta64[");
  const bool whole = nb::len(parts) > 4;
  return {.name = nb::cast<std::string>(parts[0]),
          .kind = nb::cast<Kind>(parts[1]),
          .dtype = time ? DType::kInt64 : parse_dtype(type),
          .shape = nb::cast<std::vector<int64_t>>(parts[3]),
          .stored_type = whole ? nb::cast<std::string>(parts[4]) : "",
          .time_type = time ? type : "",
          .verbatim = whole && nb::cast<bool>(parts[5])};
}

nb::tuple from_field(const Field& field) {
  const Field number{.dtype = field.dtype, .time_type = field.time_type};
  return nb::make_tuple(to_text(field.name), field.kind, number.type_name(),
                        nb::tuple(nb::cast(field.shape)), field.stored_type, field.verbatim);
}

Schema to_schema(nb::handle fields) {
  Schema schema;
  for (const nb::handle parts : fields) schema.push_back(to_field(parts));
  return schema;
}

}  // namespace headrace::python
