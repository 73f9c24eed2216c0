#include "core/column/field_lookup.h"

#include <numeric>
#include <string>

#include "core/fail.h"

namespace headrace::inline core {

size_t field_index(const Schema& schema, std::string_view name) {
  for (size_t i = 0; i < schema.size(); ++i) {
    if (schema[i].name == name) return i;
  }
  constexpr size_t kMaxListed = 40;
  std::string names;
  for (size_t i = 0; i < schema.size() && i < kMaxListed; ++i) {
    names += fmt::format("{}'{}'", i == 0 ? "" : ", ", schema[i].name);
  }
  if (schema.size() > kMaxListed) names += fmt::format(" and {} more", schema.size() - kMaxListed);
  fail<ArgumentError>("there is no column '{}'; the columns are {}", name, names);
}

std::vector<size_t> fields_named(const Schema& schema, std::string_view name) {
  std::vector<size_t> members;
  for (size_t i = 0; i < schema.size(); ++i) {
    const std::string& own = schema[i].name;
    if (own == name) return {i};
    if (own.starts_with(name) && own[name.size()] == '.') members.push_back(i);
  }
  return members.empty() ? std::vector{field_index(schema, name)} : members;
}

std::vector<size_t> chosen_fields(const Schema& schema,
                                  const std::optional<std::vector<std::string>>& names) {
  std::vector<size_t> chosen;
  if (!names) {
    chosen.resize(schema.size());
    std::iota(chosen.begin(), chosen.end(), 0);
    return chosen;
  }
  std::vector<bool> seen(schema.size());
  for (const std::string& name : *names) {
    for (const size_t index : fields_named(schema, name)) {
      if (seen[index]) fail<ArgumentError>("columns names '{}' twice", schema[index].name);
      seen[index] = true;
      chosen.push_back(index);
    }
  }
  return chosen;
}

}  // namespace headrace::inline core
