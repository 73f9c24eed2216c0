#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "headrace/error.h"

namespace headrace::dataset {

/// The rows, among those being worked on, that cannot be made now or ever: the only failures that a
/// loader may skip. Their columns hold zeros and empty cells, or what came of those.
class BadRows {
 public:
  explicit BadRows(bool tolerated) : tolerated_(tolerated) {}

  /// A row keeps its first reason. Unless they are tolerated, this throws a DataError.
  void add(int64_t row, const std::string& reason) {
    if (!tolerated_)
      throw DataError(reason + ". With on_error='skip' a loader passes over such rows");
    reasons_.emplace(row, reason);
  }

  [[nodiscard]] bool has(int64_t row) const { return reasons_.contains(row); }
  [[nodiscard]] const std::map<int64_t, std::string>& reasons() const { return reasons_; }

 private:
  bool tolerated_;
  std::map<int64_t, std::string> reasons_;
};

}  // namespace headrace::dataset
