#include "formats/views/predicate.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/fail.h"

namespace headrace::formats {

Predicate::Predicate(const Condition& condition, const Field& field) {
  using enum Comparison;
  const std::map<std::string_view, Comparison> known = {
      {"==", kIn},   {"=", kIn},      {"in", kIn},   {"!=", kNotIn},  {"not in", kNotIn},
      {"<", kBelow}, {"<=", kAtMost}, {">", kAbove}, {">=", kAtLeast}};
  const auto found = known.find(condition.comparison);
  if (found == known.end()) {
    fail<ArgumentError>("filters: '{}' is no comparison; use ==, !=, <, <=, >, >=, in or not in",
                        condition.comparison);
  }
  comparison_ = found->second;
  const bool listed = condition.comparison.ends_with("in");
  if (!listed && condition.values.size() != 1) {
    fail<ArgumentError>("filters: '{}' takes one value", condition.comparison);
  }
  const bool text = field.kind == Kind::kString || field.kind == Kind::kBytes;
  if (!text && (field.ragged() || !field.shape.empty())) {
    fail<ArgumentError>("filters need one value in each row, but column '{}' is {}", field.name,
                        field.type_name());
  }
  const bool ordered = comparison_ != kIn && comparison_ != kNotIn;
  bool lists_null = false;
  for (const Value& value : condition.values) {
    if (std::holds_alternative<std::monostate>(value) && !ordered) {
      lists_null = true;
    } else if (text) {
      texts_.push_back(text_for(value, field, "filters"));
    } else if (const Exact number = number_for(value, field, "filters");
               std::isnan(number) && !ordered) {
      lists_nan_ = listed;
    } else {
      numbers_.push_back(listed && field.dtype == DType::kFloat32 ? static_cast<float>(number)
                                                                  : number);
    }
  }
  // As in pyarrow, a null differs from no value, and yet is in no list of values.
  passes_null_ = comparison_ == kIn ? lists_null : condition.comparison == "not in" && !lists_null;
  std::ranges::sort(numbers_);
  std::ranges::sort(texts_);
}

template <typename T, typename Held>
bool Predicate::compare(const T& value, const std::vector<Held>& sorted) const {
  switch (comparison_) {
    case Comparison::kBelow:
      return value < sorted.front();
    case Comparison::kAtMost:
      return value <= sorted.front();
    case Comparison::kAbove:
      return value > sorted.front();
    case Comparison::kAtLeast:
      return value >= sorted.front();
    default:
      const auto place = std::lower_bound(sorted.begin(), sorted.end(), value);
      return (place != sorted.end() && *place == value) == (comparison_ == Comparison::kIn);
  }
}

bool Predicate::passes(Exact number) const {
  if (lists_nan_ && std::isnan(number)) return comparison_ == Comparison::kIn;
  return compare(number, numbers_);
}

bool Predicate::passes(std::string_view text) const {
  return compare(text, texts_);
}

bool Predicate::passes_value(const Value& value) const {
  if (const auto* number = std::get_if<int64_t>(&value)) return passes(static_cast<Exact>(*number));
  if (const auto* number = std::get_if<uint64_t>(&value))
    return passes(static_cast<Exact>(*number));
  if (const auto* number = std::get_if<double>(&value)) return passes(static_cast<Exact>(*number));
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr ? passes(*text) : passes_null_;
}

bool Predicate::may_pass(Exact least, Exact most) const {
  if (passes_null_ || comparison_ == Comparison::kNotIn) return true;
  if (comparison_ != Comparison::kIn) return passes(least) || passes(most);
  const auto place = std::ranges::lower_bound(numbers_, least);
  return place != numbers_.end() && *place <= most;
}

}  // namespace headrace::formats
