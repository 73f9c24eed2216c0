#include "storage/cache/indexes.h"

#include "headrace/error.h"
#include "storage/cache/host_cache.h"

namespace headrace::storage {

std::optional<Buffer> Indexes::find(const std::string& name) const {
  if (!received || !received->contains(name)) return std::nullopt;
  return received->at(name);
}

Buffer cached_index(const std::string& key, const std::string& description,
                    const std::function<Buffer()>& build) {
  Buffer built;
  bool building = false;
  try {
    return HostCache()
        .open_or_build(key, description,
                       [&](CacheEntryWriter& writer) {
                         building = true;
                         built = build();
                         building = false;
                         writer.write(0, built.as<std::byte>());
                         return built.size();
                       })
        .map();
  } catch (const Error&) {
    if (building) throw;
  }
  return built.data() != nullptr ? built : build();
}

}  // namespace headrace::storage
