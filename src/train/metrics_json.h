#pragma once

#include <nlohmann/json.hpp>

#include "headrace/metrics.h"

namespace headrace {

using Json = nlohmann::ordered_json;

/// JSON has no NaN or infinity, so those become {"float": "nan"}, "inf" or "-inf".
Json number_to_json(double number);
bool is_named_float(const Json& json);
double number_from_json(const Json& json);

Json metrics_to_json(const Metrics& metrics);
Metrics metrics_from_json(const Json& json);

/// Never throws: bytes that are not UTF-8 are replaced.
std::string dump(const Json& json, int indent = -1);

}  // namespace headrace
