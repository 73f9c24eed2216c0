#include "train/metrics/metrics_json.h"

#include <cmath>
#include <cstdlib>

#include "core/json_depth.h"

namespace headrace::train {

bool is_named_float(const Json& json) {
  if (!json.is_object() || json.size() != 1 || !json.contains("float")) return false;
  const Json& name = json["float"];
  return name == "nan" || name == "inf" || name == "-inf";
}

Json number_to_json(double number) {
  if (std::isfinite(number)) return number;
  if (std::isnan(number)) return {{"float", "nan"}};
  return {{"float", number > 0 ? "inf" : "-inf"}};
}

double number_from_json(const Json& json) {
  if (!is_named_float(json)) return json.get<double>();
  return std::strtod(json["float"].get<std::string>().c_str(), nullptr);
}

Json metrics_to_json(const Metrics& metrics) {
  Json json = Json::object();
  for (const auto& [name, metric] : metrics) {
    if (const auto* whole = std::get_if<int64_t>(&metric)) json[name] = *whole;
    if (const auto* real = std::get_if<double>(&metric)) json[name] = number_to_json(*real);
    if (const auto* text = std::get_if<std::string>(&metric)) json[name] = *text;
    if (const auto* other = std::get_if<JsonText>(&metric)) {
      // A manifest has levels of its own above its metrics.
      const bool deep = nests_too_deep(other->text, kMaxNesting - 8);
      const Json parsed = Json::parse(deep ? "" : other->text, nullptr, /*allow_exceptions=*/false);
      json[name] = parsed.is_discarded() ? Json(other->text) : parsed;
    }
  }
  return json;
}

Metrics metrics_from_json(const Json& json) {
  Metrics metrics;
  for (const auto& [name, value] : json.get_ref<const Json::object_t&>()) {
    if (value.is_number_integer()) {
      metrics[name] = value.get<int64_t>();
    } else if (value.is_number() || is_named_float(value)) {
      metrics[name] = number_from_json(value);
    } else if (value.is_string()) {
      metrics[name] = value.get<std::string>();
    } else {
      metrics[name] = JsonText{dump(value)};
    }
  }
  return metrics;
}

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace headrace::train
