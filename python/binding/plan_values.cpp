#include "plan_values.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace headrace::python {

Value to_value(nb::handle value) {
  if (value.is_none()) return {};
  if (nb::isinstance<nb::bytes>(value)) return from_bytes(nb::borrow<nb::bytes>(value));
  if (nb::isinstance<nb::float_>(value)) return nb::cast<double>(value);
  if (nb::isinstance<nb::tuple>(value))
    return Time{nb::cast<int64_t>(value[0]), nb::cast<std::string>(value[1])};
  int64_t number = 0;
  return nb::try_cast(value, number) ? Value(number) : Value(nb::cast<uint64_t>(value));
}

std::vector<Value> to_values(nb::handle values) {
  std::vector<Value> all;
  for (const nb::handle value : values) all.push_back(to_value(value));
  return all;
}

nb::object from_value(const Value& value) {
  return std::visit(
      []<typename T>(const T& held) -> nb::object {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return nb::none();
        } else if constexpr (std::is_same_v<T, Time>) {
          return nb::make_tuple(held.count, held.type);
        } else if constexpr (std::is_same_v<T, std::string>) {
          return to_bytes(held);
        } else {
          return nb::cast(held);
        }
      },
      value);
}

Schema to_schema(nb::handle fields) {
  Schema schema;
  for (const nb::handle parts : fields) {
    const auto type = nb::cast<std::string>(parts[2]);
    const bool time = type.starts_with("datetime64[") || type.starts_with("timedelta64[");
    schema.push_back({.name = nb::cast<std::string>(parts[0]),
                      .kind = nb::cast<Kind>(parts[1]),
                      .dtype = time ? DType::kInt64 : parse_dtype(type),
                      .shape = nb::cast<std::vector<int64_t>>(parts[3]),
                      .time_type = time ? type : ""});
  }
  return schema;
}

}  // namespace headrace::python
