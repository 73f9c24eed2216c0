#include "core/field_lookup.h"

#include <string>

#include "core/fail.h"

namespace headrace {

size_t field_index(const Schema& schema, std::string_view name) {
  for (size_t i = 0; i < schema.size(); ++i) {
    if (schema[i].name == name) return i;
  }
  constexpr size_t kMostListed = 40;
  std::string names;
  for (size_t i = 0; i < schema.size() && i < kMostListed; ++i) {
    names += fmt::format("{}'{}'", i == 0 ? "" : ", ", schema[i].name);
  }
  if (schema.size() > kMostListed)
    names += fmt::format(" and {} more", schema.size() - kMostListed);
  fail<ArgumentError>("there is no column '{}'; the columns are {}", name, names);
}

}  // namespace headrace
