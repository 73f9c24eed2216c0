#pragma once

#include <cstdint>
#include <string_view>

#include "storage/hub/path.h"
#include "storage/web/address.h"

// Files on the web and on the Hub have no time that can be relied on. Their `modified_ns` is a
// version instead. Its lower half is a mark of the content, which goes into fingerprints, or 0.
namespace headrace::storage {

inline int64_t with_content_mark(uint64_t version, uint64_t mark) {
  return static_cast<int64_t>((version >> 33 << 32) | static_cast<uint32_t>(mark));
}

/// It is 0 for the files of all other stores.
inline int64_t content_mark(std::string_view path, int64_t modified_ns) {
  return is_web_path(path) || is_hub_path(path) ? static_cast<uint32_t>(modified_ns) : 0;
}

}  // namespace headrace::storage
