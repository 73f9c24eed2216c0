#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/column/scalar_value.h"

namespace headrace::formats {

/// A `Condition`, made ready for the values of one field.
class Predicate {
 public:
  /// Throws ArgumentError if they do not go together.
  Predicate(const Condition& condition, const Field& field);

  [[nodiscard]] bool passes(Exact number) const;
  [[nodiscard]] bool passes(std::string_view text) const;
  [[nodiscard]] bool passes_null() const { return passes_null_; }

  /// For a null, a number or a text.
  [[nodiscard]] bool passes_value(const Value& value) const;

  /// False if neither a number within these bounds nor a null can pass.
  [[nodiscard]] bool may_pass(Exact least, Exact most) const;

 private:
  enum class Comparison : uint8_t { kIn, kNotIn, kBelow, kAtMost, kAbove, kAtLeast };

  template <typename T, typename Held>
  [[nodiscard]] bool compare(const T& value, const std::vector<Held>& sorted) const;

  Comparison comparison_ = Comparison::kIn;
  bool passes_null_ = false;
  bool lists_nan_ = false;
  std::vector<Exact> numbers_;
  std::vector<std::string> texts_;
};

}  // namespace headrace::formats
