#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <ranges>

#include "core/column/ragged_array.h"
#include "core/fail.h"
#include "core/limits.h"
#include "headrace/schema.h"

namespace headrace {
namespace {

std::optional<Field> named_type(std::string_view name) {
  static const std::map<std::string_view, Field> kTypes = {
      {"string", {.kind = Kind::kString}},         {"str", {.kind = Kind::kString}},
      {"bytes", {.kind = Kind::kBytes}},           {"image", {.kind = Kind::kImage}},
      {"nested", {.kind = Kind::kNested}},         {"list<string>", {.kind = Kind::kStringList}},
      {"list<bytes>", {.kind = Kind::kBytesList}}, {"int", {.dtype = DType::kInt64}},
      {"float", {.dtype = DType::kFloat64}}};
  if (const auto found = kTypes.find(name); found != kTypes.end()) return found->second;
  for (const char* sort : {"datetime64", "timedelta64"}) {
    for (const char* unit : {"D", "s", "ms", "us", "ns"}) {
      if (name == fmt::format("{}[{}]", sort, unit))
        return Field{.dtype = DType::kInt64, .time_type = std::string(name)};
    }
  }
  return std::nullopt;
}

std::vector<int64_t> parse_extents(std::string_view list, std::string_view type) {
  std::vector<int64_t> extents;
  int64_t most = kMaxRowBytes / 8;
  for (const auto part : std::views::split(list, ',')) {
    const std::string_view text(part.begin(), part.end());
    int64_t& extent = extents.emplace_back(kAnyExtent);
    if (text == "?" || text == "None") continue;
    const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), extent);
    if (error != std::errc() || stop != text.data() + text.size() || extent < 1 || extent > most)
      fail<ArgumentError>("'{}' has an axis of '{}'; give a positive number, or '?'", type, text);
    most /= extent;
  }
  return extents;
}

/// Numbers are returned as a kArray, whose shape may hold `kAnyExtent`.
Field parse_layout(std::string_view type) {
  std::string compact(type);
  std::erase(compact, ' ');
  std::string_view rest = compact;
  if (const auto field = named_type(rest)) return *field;
  std::vector<int64_t> extents;
  for (; rest.starts_with("list<") && rest.ends_with('>'); rest = rest.substr(5, rest.size() - 6))
    extents.push_back(kAnyExtent);
  if (const size_t open = rest.rfind('[');
      !named_type(rest) && open != std::string_view::npos && rest.ends_with(']')) {
    std::ranges::copy(parse_extents(rest.substr(open + 1, rest.size() - open - 2), type),
                      std::back_inserter(extents));
    rest = rest.substr(0, open);
  }
  const std::optional<Field> named = named_type(rest);
  if (named && named->ragged())
    fail<ArgumentError>("'{}' is no type, since only numbers have a shape; use 'nested'", type);
  Field layout = named ? *named : Field{.dtype = parse_dtype(rest)};
  layout.shape = std::move(extents);
  return layout;
}

}  // namespace

Field array_type(Field values, std::vector<int64_t> extents) {
  values.shape = std::move(extents);
  if (std::ranges::count(values.shape | std::views::drop(1), kAnyExtent) > 0)
    return {.name = values.name, .kind = Kind::kNested, .stored_type = values.type_name()};
  if (!values.shape.empty() && values.shape.front() == kAnyExtent) {
    values.kind = Kind::kList;
    values.shape.erase(values.shape.begin());
  }
  return values;
}

Field parse_type(std::string_view type) {
  const Field layout = parse_layout(type);
  return layout.ragged() ? layout : array_type(layout, layout.shape);
}

std::optional<Field> core::numbers_layout(const Field& field) {
  if (field.kind == Kind::kNested) {
    if (!field.stored_type.ends_with(']')) return std::nullopt;
    Field layout = parse_layout(field.stored_type);
    layout.name = field.name;
    return layout;
  }
  if (field.kind != Kind::kArray && field.kind != Kind::kList) return std::nullopt;
  Field layout{
      .name = field.name, .dtype = field.dtype, .shape = field.shape, .time_type = field.time_type};
  if (field.kind == Kind::kList) layout.shape.insert(layout.shape.begin(), kAnyExtent);
  return layout;
}

}  // namespace headrace
