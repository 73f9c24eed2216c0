#pragma once

#include <simdjson.h>

#include <string>
#include <string_view>

#include "formats/text/record_splitter.h"

namespace headrace::formats {

/// Parses one JSON object at a time with simdjson, and also what Python writes beyond the standard:
/// NaN, Infinity, and whole numbers of over 64 bits, which become strings.
class JsonDocument {
 public:
  JsonDocument();

  /// Returns false for a bad record, and then `fault` says why. `object` is valid until the next
  /// call. The record must be followed by 64 bytes that can be read.
  bool parse(const TextRecord& record, simdjson::dom::object& object);

  [[nodiscard]] const std::string& fault() const { return fault_; }

  /// The value of an element of type DOUBLE.
  [[nodiscard]] double fraction(simdjson::dom::element element) const {
    const double value = element.get_double().value_unsafe();
    return rewritten_ ? restored(value) : value;
  }

  /// Returns a value as JSON.
  [[nodiscard]] std::string text_of(simdjson::dom::element element) const;

 private:
  static double restored(double value);

  simdjson::dom::parser parser_;
  bool rewritten_ = false;
  std::string fault_;
};

}  // namespace headrace::formats
