#pragma once

#include <string>
#include <string_view>

#include "core/fingerprint.h"
#include "headrace/fields.h"
#include "storage/listing/file_set.h"

namespace headrace::formats {

/// Names an index of `files` that holds `Structs` in the encoding of `wire`. A pickled plan
/// outlives its release, so the name changes with the members of the structs.
template <typename... Structs>
std::string index_name(std::string_view kind, const storage::FileSet& files) {
  Fingerprint name;
  name.add(kind).add(files.stamp());
  const auto add = [&]<typename S, typename T>(const NamedMember<S, T>& member) {
    name.add(member.name).add(int64_t{sizeof(T)});
  };
  (for_each_member<Structs>(add), ...);
  return name.hex();
}

}  // namespace headrace::formats
