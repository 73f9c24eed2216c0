#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "headrace/printable.h"

namespace headrace::formats {

/// Counts the files or members that a reader leaves out for one reason, so that it can warn.
struct PassedOver {
  int64_t count = 0;
  std::string first;

  void add(std::string_view name, int64_t how_many = 1) {
    if (count == 0) first = name;
    count += how_many;
  }

  /// Such as "'a.gif' and 3 more".
  [[nodiscard]] std::string names() const {
    return fmt::format("'{}'{}", printable(first),
                       count > 1 ? fmt::format(" and {} more", count - 1) : "");
  }
};

}  // namespace headrace::formats
