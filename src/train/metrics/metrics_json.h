#pragma once

#include <concepts>
#include <nlohmann/json.hpp>

#include "headrace/metrics.h"

namespace headrace::train {

/// The library would cast any number to an integer, which is undefined for one that does not fit.
template <typename T, typename = void>
struct ExactIntegers : nlohmann::adl_serializer<T> {};

template <typename T>
  requires std::same_as<T, int64_t> || std::same_as<T, uint64_t>
struct ExactIntegers<T, void> : nlohmann::adl_serializer<T> {
  static void from_json(const auto& json, T& value) {
    if (!json.is_number_integer()) {
      throw nlohmann::json::type_error::create(302, "a whole number is expected", nullptr);
    }
    nlohmann::adl_serializer<T>::from_json(json, value);
  }
};

using Json = nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool, int64_t,
                                  uint64_t, double, std::allocator, ExactIntegers>;

/// JSON has no NaN or infinity, so those become {"float": "nan"}, "inf" or "-inf".
Json number_to_json(double number);
bool is_named_float(const Json& json);
double number_from_json(const Json& json);

Json metrics_to_json(const Metrics& metrics);
Metrics metrics_from_json(const Json& json);

/// Never throws: bytes that are not UTF-8 are replaced.
std::string dump(const Json& json, int indent = -1);

}  // namespace headrace::train
