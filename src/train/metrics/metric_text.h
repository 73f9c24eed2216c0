#pragma once

#include <fmt/format.h>

#include <string>

#include "headrace/metrics.h"

namespace headrace::train {

inline std::string in_full(const Metric& value) {
  if (const auto* whole = std::get_if<int64_t>(&value)) return fmt::to_string(*whole);
  if (const auto* real = std::get_if<double>(&value)) return fmt::to_string(*real);
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  return std::get<JsonText>(value).text;
}

/// Like `in_full`, but a float has six significant digits.
inline std::string to_string(const Metric& value) {
  const auto* const real = std::get_if<double>(&value);
  return real != nullptr ? fmt::format("{:.6g}", *real) : in_full(value);
}

}  // namespace headrace::train
