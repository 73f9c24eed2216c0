#include "formats/mds/unlisted_shards.h"

#include <algorithm>
#include <mutex>

#include "core/thread/parallel_for.h"
#include "formats/passed_over.h"
#include "headrace/error.h"
#include "headrace/warning.h"
#include "storage/schemes.h"

namespace headrace::formats {
namespace {

/// Returns the path of a shard's raw file, whether `path` is that or the compressed one. It is
/// empty for any other file.
std::string raw_shard_path(const std::string& path) {
  for (const std::string_view compression : {"", ".zstd", ".gz", ".bz2", ".br", ".snappy"}) {
    if (path.ends_with(".mds" + std::string(compression)))
      return path.substr(0, path.size() - compression.size());
  }
  return {};
}

/// A merged index stands for the folders below it. Beside any other, those are other datasets.
bool lists_subfolders(const std::string& folder, const std::set<std::string>& listed) {
  for (auto shard = listed.lower_bound(folder + '/');
       shard != listed.end() && shard->starts_with(folder + '/'); ++shard) {
    if (shard->find('/', folder.size() + 1) != std::string::npos) return true;
  }
  return false;
}

std::vector<storage::FileInfo> files_beside(const storage::FileSet& indexes,
                                            const std::string& index,
                                            const std::set<std::string>& listed,
                                            const StorageOptions& options) {
  const std::string folder = index.substr(0, index.rfind('/'));
  // An index under another name was made to choose some of the shards.
  if (folder.empty() || !index.ends_with("/index.json")) return {};
  try {
    // A bucket may deny listing, and a file system that has not worked yet then gives up at once.
    const storage::Store* store = storage::store_of(index);
    const bool bucket = store != nullptr && store->writable;
    return (bucket ? storage::file_system_for(index, options) : indexes.file_system)
        ->list(folder, lists_subfolders(folder, listed));
  } catch (const IoError&) {
    return {};  // Reading may be allowed where listing is not.
  }
}

}  // namespace

void warn_of_unlisted_shards(const storage::FileSet& indexes, const std::set<std::string>& listed,
                             const StorageOptions& options) {
  std::mutex mutex;
  std::set<std::string> unlisted;
  parallel_for(
      std::ssize(indexes.files), indexes.file_system->remote() ? 32 : 1,
      [&](int64_t i, int /*worker*/) {
        for (const auto& file : files_beside(indexes, indexes.files[i].path, listed, options)) {
          const std::string raw = raw_shard_path(file.path);
          const bool hidden = raw.find("/.", indexes.root.size() - 1) != std::string::npos;
          if (file.folder || raw.empty() || hidden || listed.contains(raw)) continue;
          const std::scoped_lock lock(mutex);
          unlisted.insert(raw);
        }
      });
  if (unlisted.empty()) return;
  warn(fmt::format(
      "read_mds passes over shards that no index.json lists: {}. Writers that share a folder "
      "overwrite each other's index, so give each a folder of its own, and read or merge them all. "
      "If the shards are left over, remove them",
      PassedOver{std::ssize(unlisted), *unlisted.begin()}.names()));
}

}  // namespace headrace::formats
