#include "storage/cache/host_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "core/environment.h"
#include "core/fail.h"
#include "headrace/byte_size.h"
#include "storage/local/file_system.h"

namespace headrace::storage {
namespace {

constexpr std::string_view kEntrySuffix = ".hrcache";
constexpr std::string_view kLockSuffix = ".hrclaim";

/// Lists the files whose names start with a key and end in `suffix`. Each comes with its name,
/// without that suffix.
std::vector<std::pair<std::string, FileInfo>> files_with_suffix(const std::string& folder,
                                                                std::string_view suffix) {
  constexpr size_t kKeyDigits = 32;
  std::vector<std::pair<std::string, FileInfo>> files;
  for (FileInfo& file : local_file_system()->list(folder, /*recursive=*/false)) {
    const std::string name = file.path.substr(file.path.rfind('/') + 1);
    if (!file.folder && name.ends_with(suffix) &&
        name.find_first_not_of("0123456789abcdef") == kKeyDigits) {
      files.emplace_back(name.substr(0, name.size() - suffix.size()), std::move(file));
    }
  }
  return files;
}

int64_t configured_limit(const std::string& folder) {
  const auto text = environment("HEADRACE_CACHE_SIZE");
  if (!text) return disk_space(folder).total_bytes / 4;
  try {
    return parse_bytes(*text);
  } catch (const ArgumentError& error) {
    fail<ArgumentError>("HEADRACE_CACHE_SIZE: {}", error.what());
  }
}

/// Flushes an entry in the background. Nobody waits for this thread: an entry that is never marked
/// durable is merely rebuilt after a reboot.
void make_durable_later(const std::string& path) {
  std::thread([path] {
    // An immediate flush would compete with the first batches.
    std::this_thread::sleep_for(std::chrono::seconds(10));
    try {
      const FileDescriptor file = FileDescriptor::open(path, O_RDWR);
      const auto header = EntryHeader::read(file);
      if (header && header->usable && fdatasync(file.number()) == 0)
        EntryHeader::mark_durable(file);
    } catch (const Error&) {
      return;
    }
  }).detach();
}

}  // namespace

std::string HostCache::location() {
  if (const auto folder = environment("HEADRACE_CACHE_DIR")) return absolute_path(*folder);
  if (const auto base = environment("XDG_CACHE_HOME")) return absolute_path(*base + "/headrace");
  if (const auto home = environment("HOME")) return absolute_path(*home + "/.cache/headrace");
  fail<IoError>("the host cache has no folder, as HOME is unset");
}

HostCache::HostCache() : folder_(location()) {
  if (folder_.front() != '/') {
    fail<ArgumentError>("HEADRACE_CACHE_DIR must be a local folder, not '{}'", folder_);
  }
  make_folders(folder_, 0700);
  limit_bytes_ = configured_limit(folder_);
}

std::string HostCache::entry_path(const std::string& key) const {
  return fmt::format("{}/{}{}", folder_, key, kEntrySuffix);
}

std::string HostCache::lock_path(const std::string& name) const {
  return fmt::format("{}/{}{}", folder_, name, kLockSuffix);
}

std::vector<std::string> HostCache::held_locks() const {
  std::vector<std::string> names;
  for (auto& [name, file] : files_with_suffix(folder_, kLockSuffix)) {
    if (!FileLock::try_take(file.path)) names.push_back(std::move(name));
  }
  return names;
}

std::vector<CacheEntryInfo> HostCache::entries() const {
  std::vector<CacheEntryInfo> entries;
  for (const auto& [key, info] : files_with_suffix(folder_, kEntrySuffix)) {
    const auto file = FileDescriptor::try_open(info.path, O_RDWR | O_NOFOLLOW);
    const auto header = file ? EntryHeader::read(*file) : std::nullopt;
    if (!file || !header) continue;
    entries.push_back({key, header->description, info.size, info.modified_ns,
                       !file->try_lock(/*exclusive=*/true)});
  }
  std::ranges::sort(entries, {}, &CacheEntryInfo::last_used_ns);
  return entries;
}

bool HostCache::evict(const std::string& key) const {
  const auto file = FileDescriptor::try_open(entry_path(key), O_RDWR);
  if (!file) return errno == ENOENT;
  return file->try_lock(/*exclusive=*/true) &&
         (!still_linked(*file) || unlink(file->name().c_str()) == 0);
}

std::optional<CacheEntry> HostCache::open(const std::string& key) const {
  auto file = FileDescriptor::try_open(entry_path(key), O_RDONLY);
  if (!file) return std::nullopt;
  file->lock(/*exclusive=*/false);
  const auto header = EntryHeader::read(*file);
  if (!header || !header->usable || header->key != key) return std::nullopt;
  futimens(file->number(), nullptr);
  if (!header->durable) make_durable_later(file->name());
  return CacheEntry(std::move(*file), header->content_bytes);
}

void HostCache::make_room(const FileLock& lock, const std::string& key, int64_t bytes) const {
  const FileLock eviction_lock = FileLock::take(lock_path(std::string(32, '0')), "the host cache");
  const int64_t growth = bytes - FileLock::published(lock_path(key));
  int64_t used = growth;
  for (const std::string& name : held_locks()) used += FileLock::published(lock_path(name));
  int64_t evictable = 0;
  const std::vector<CacheEntryInfo> present = entries();
  for (const CacheEntryInfo& entry : present) {
    used += entry.bytes;
    if (!entry.in_use) evictable += entry.bytes;
  }
  const int64_t spare = disk_space(folder_).spare_bytes();
  if (used - evictable > limit_bytes_) {
    fail<NoSpaceError>("the host cache in '{}' needs {}, but is limited to {}", folder_,
                       format_bytes(used - evictable), format_bytes(limit_bytes_));
  }
  if (growth > spare + evictable) {
    fail<NoSpaceError>("the disk of the host cache in '{}' is too full for {}", folder_,
                       format_bytes(bytes));
  }
  int64_t excess = std::max(used - limit_bytes_, growth - spare);
  for (const CacheEntryInfo& entry : present) {
    if (excess > 0 && evict(entry.key)) excess -= entry.bytes;
  }
  if (excess > 0) fail<NoSpaceError>("the host cache in '{}' is full of entries in use", folder_);
  lock.publish(bytes);
}

CacheEntry HostCache::open_or_build(const std::string& key, const std::string& description,
                                    const BuildEntry& build) const {
  if (auto entry = open(key)) return std::move(*entry);
  const FileLock lock = FileLock::take(lock_path(key), "another loader to cache " + description);
  if (auto entry = open(key)) return std::move(*entry);

  const std::string path = entry_path(key);
  unlink(path.c_str());  // This removes an entry that is damaged, or from another version.
  auto file = FileDescriptor::try_open(folder_, O_TMPFILE | O_RDWR);
  if (!file) {
    fail_system_call(
        errno == EOPNOTSUPP ? "keep a cache, which needs a local disk, in" : "write to", folder_);
  }
  file->withhold_from_children();
  CacheEntryWriter writer(std::move(*file), [&](int64_t bytes) { make_room(lock, key, bytes); });
  const int64_t bytes = build(writer);
  CacheEntry entry = std::move(writer).finish({key, description, bytes});
  entry.file().lock(/*exclusive=*/false);
  const std::string own_path = fmt::format("/proc/self/fd/{}", entry.file().number());
  // If the link fails, this process can still use the entry.
  if (linkat(AT_FDCWD, own_path.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0) {
    make_durable_later(path);
  }
  return entry;
}

}  // namespace headrace::storage

namespace headrace {

CacheInfo inspect_cache() {
  const storage::HostCache cache;
  return {cache.folder(), cache.limit_bytes(), cache.entries()};
}

std::vector<CacheEntryInfo> clear_cache() {
  const storage::HostCache cache;
  static_cast<void>(cache.held_locks());
  std::vector<CacheEntryInfo> entries = cache.entries();
  std::erase_if(entries, [&](const CacheEntryInfo& entry) { return !cache.evict(entry.key); });
  return entries;
}

}  // namespace headrace
