#include <nanobind/stl/string.h>

#include "bindings.h"

namespace headrace::python {

nb::str to_text(std::string_view text) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

nb::bytes to_bytes(std::string_view bytes) {
  return nb::bytes(bytes.data(), bytes.size());
}

nb::object optional_bytes(const std::optional<std::string>& bytes) {
  return bytes ? nb::object(to_bytes(*bytes)) : nb::none();
}

std::string from_bytes(const nb::bytes& bytes) {
  return {bytes.c_str(), bytes.size()};
}

nb::dict to_python(const Metrics& metrics) {
  nb::dict dict;
  for (const auto& [name, metric] : metrics) {
    const nb::str key = to_text(name);
    if (const auto* whole = std::get_if<int64_t>(&metric)) dict[key] = *whole;
    if (const auto* real = std::get_if<double>(&metric)) dict[key] = *real;
    if (const auto* text = std::get_if<std::string>(&metric)) dict[key] = to_text(*text);
    if (const auto* json = std::get_if<JsonText>(&metric)) dict[key] = to_bytes(json->text);
  }
  return dict;
}

Metric to_metric(nb::handle value) {
  if (nb::isinstance<nb::int_>(value)) return nb::cast<int64_t>(value);
  if (nb::isinstance<nb::str>(value)) return nb::cast<std::string>(value);
  if (nb::isinstance<nb::bytes>(value)) return JsonText{from_bytes(nb::borrow<nb::bytes>(value))};
  return nb::cast<double>(value);
}

Metrics to_metrics(const nb::dict& metrics) {
  Metrics converted;
  for (const auto [name, value] : metrics)
    converted[nb::cast<std::string>(name)] = to_metric(value);
  return converted;
}

}  // namespace headrace::python
