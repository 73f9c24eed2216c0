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

Buffer index_of_files(const FileSet& files, const std::string& key, Indexes& indexes,
                      int64_t quick_bytes, const std::function<Buffer()>& build) {
  std::optional<Buffer> index = indexes.find(key);
  if (!index) {
    int64_t total = 0;
    for (const FileInfo& file : files.files) total += file.size;
    const bool quick = total < quick_bytes && !files.file_system->remote();
    index = quick ? build() : cached_index(key, "the index of " + files.title(), build);
  }
  if (index->size() <= kMaxCarriedIndexBytes)
    indexes.carried[key] = [bytes = *index] { return bytes; };
  return *index;
}

}  // namespace headrace::storage
