#include "storage/cache/indexes.h"

#include <sys/utsname.h>

#include <algorithm>

#include "core/column/cells.h"
#include "core/fingerprint.h"
#include "core/memory/buffer_pool.h"
#include "headrace/error.h"
#include "storage/cache/host_cache.h"

namespace headrace::storage {

std::optional<Buffer> Indexes::find(const std::string& name) const {
  if (outdated || !received || !received->contains(name)) return std::nullopt;
  return received->at(name);
}

void Indexes::check_files(const std::string& stamp, const std::string& identity) {
  utsname host{};
  uname(&host);
  const std::string name = Fingerprint().add("identity on").add(host.nodename).add(stamp).hex();
  const std::optional<Buffer> earlier = find(name);
  if (earlier && text_of(earlier->as<const std::byte>()) != identity) outdated = true;
  Buffer bytes = allocate_buffer(std::ssize(identity));
  std::ranges::copy(cell_of(identity), bytes.data());
  carried[name] = [bytes] { return bytes; };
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
    index = quick ? build()
                  : cached_index(Fingerprint().add(key).add(files.identity()).hex(),
                                 "the index of " + files.title(), build);
  }
  if (index->size() <= kMaxCarriedIndexBytes)
    indexes.carried[key] = [bytes = *index] { return bytes; };
  return *index;
}

}  // namespace headrace::storage
