#include "storage/cache/shared_scratch.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "core/fingerprint.h"
#include "storage/cache/host_cache.h"

namespace headrace::storage {
namespace {

/// A holder's lock file is called "<key>-<process>-<descriptor>.<random>". Without the random
/// part, a process with the same numbers on another host or in another container would wait for it.
std::string holder_lock_name(const std::string& key, const FileDescriptor& file) {
  return fmt::format("{}-{}-{}.{}", key, getpid(), file.number(), random_fingerprint());
}

std::optional<FileDescriptor> open_from_holder(const std::string& name, const std::string& key) {
  const size_t dash = name.rfind('-');
  if (!name.starts_with(key + '-') || dash == key.size()) return std::nullopt;
  const std::string path =
      fmt::format("/proc/{}/fd/{}", name.substr(key.size() + 1, dash - key.size() - 1),
                  name.substr(dash + 1, name.find('.', dash) - dash - 1));
  // In another container, the same process and descriptor numbers stand for some other file.
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  auto file = FileDescriptor::try_open(path, O_RDONLY | O_NONBLOCK);
  std::string found(key.size(), '\0');
  if (!file || pread(file->number(), found.data(), found.size(), 0) < 0 || found != key) {
    return std::nullopt;
  }
  return file;
}

/// Runs a step that only serves sharing. Its failure is ignored, because the process can build its
/// own file.
void if_possible(const std::function<void()>& step) {
  try {
    step();
  } catch (const IoError&) {
    return;
  } catch (const NoSpaceError&) {
    return;
  }
}

}  // namespace

SharedScratch::SharedScratch(const std::string& folder, const std::string& key,
                             const std::string& waiting_for,

                             const std::function<void(const FileDescriptor&)>& build) {
  std::optional<HostCache> cache;
  std::optional<FileLock> build_lock;
  if_possible([&] {
    build_lock.emplace(FileLock::take(cache.emplace().lock_path(key), waiting_for));
    for (const std::string& name : cache->held_locks()) {
      if (auto file = open_from_holder(name, key)) {
        file_ = std::move(*file);
        file_.withhold_from_children();
        return;
      }
    }
  });
  if (file_.number() < 0) {
    file_ = FileDescriptor::unnamed(folder);
    file_.withhold_from_children();
    build(file_);
    file_.write(0, std::as_bytes(std::span(key)));
  }
  if (!build_lock) return;
  if_possible([&] {
    holder_lock_.emplace(
        FileLock::take(cache->lock_path(holder_lock_name(key, file_)), "the host cache"));
  });
}

}  // namespace headrace::storage
