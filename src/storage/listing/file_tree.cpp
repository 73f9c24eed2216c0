#include "storage/listing/file_tree.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/limits.h"
#include "core/thread/cancellation.h"
#include "core/thread/parallel_for.h"
#include "headrace/byte_size.h"
#include "storage/local/file_descriptor.h"
#include "storage/remote/content_mark.h"

namespace headrace::storage {

FileTree::FileTree(std::shared_ptr<const FileSystem> system, FileListPtr files)
    : system_(std::move(system)),
      remote_(system_->remote()),
      files_(std::move(files)),
      folders_(files_->folders),
      root_(files_->root()) {
  for (const FolderListing& folder : folders_)
    folder_starts_.push_back(folder_starts_.back() + folder.size());
}

int64_t FileTree::folder_of(int64_t file) const {
  return std::ranges::upper_bound(folder_starts_, file) - folder_starts_.begin() - 1;
}

std::string FileTree::path(int64_t file) const {
  const int64_t folder = folder_of(file);
  std::string path = folders_[folder].path + '/';
  path += folders_[folder].name(file - folder_starts_[folder]);
  return path;
}

Buffer FileTree::read(int64_t file, const BufferPool& pool) const {
  const auto allocate = [&](int64_t size) {
    if (size <= kMaxRowBytes) return pool.allocate(size);
    fail<DataError>("'{}' has {}, over the limit of {} for a row; leave it out", path(file),
                    format_bytes(size), format_bytes(kMaxRowBytes));
  };
  if (remote_) {
    const FileStamp listed = stamp(file);
    Buffer bytes = allocate(listed.size);
    system_->open({path(file), listed.size, listed.modified_ns})->read(0, bytes.as<std::byte>());
    return bytes;
  }
  const FileDescriptor descriptor = FileDescriptor::open(path(file), O_RDONLY);
  Buffer bytes = allocate(descriptor.size());
  descriptor.read(0, bytes.as<std::byte>());
  return bytes;
}

FileTree::Survey FileTree::survey() const {
  constexpr int64_t kMaxSizes = 4096;
  const int64_t count = std::min(size(), kMaxSizes);
  const std::vector<FileStamp> stamps = spaced_stamps(count);
  Fingerprint hash;
  int64_t bytes = 0;
  int64_t file = 0;
  int64_t sized = 0;
  int64_t next_sized_file = 0;
  for (const FolderListing& folder : folders_) {
    check_cancelled();
    std::string relative = (folder.path + '/').substr(root_.size());
    const size_t prefix = relative.size();
    for (int64_t i = 0; i < folder.size(); ++i, ++file) {
      relative.resize(prefix);
      hash.add(relative.append(folder.name(i)));
      if (file != next_sized_file) continue;
      hash.add(stamps[sized].size);
      if (const int64_t mark = content_mark(folder.path, stamps[sized].modified_ns)) hash.add(mark);
      bytes += stamps[sized].size;
      next_sized_file = spaced_file(++sized, count);
    }
  }
  Fingerprint times;
  times.add(root_);
  for (const FileStamp& stamp : stamps) times.add(stamp.modified_ns);
  Fingerprint changes = times;
  for (const FileStamp& stamp : stamps) changes.add(stamp.changed_ns);
  return {std::move(hash), divide_up(bytes, count), times.hex(), changes.hex()};
}

std::string FileTree::identity() const {
  const std::vector<FileStamp> stamps = spaced_stamps(size());
  Fingerprint hash;
  hash.add(system_->host());
  auto next = stamps.begin();
  for (const FolderListing& folder : folders_) {
    check_cancelled();
    hash.add(folder.path).add(folder.size());
    for (int64_t i = 0; i < folder.size(); ++i, ++next) {
      hash.add(folder.name(i)).add(next->size).add(next->modified_ns).add(next->changed_ns);
    }
  }
  return hash.hex();
}

int64_t FileTree::spaced_file(int64_t index, int64_t count) const {
  return count == size() ? index : index * size() / count;
}

FileStamp FileTree::stamp(int64_t file) const {
  if (remote_) {
    const int64_t folder = folder_of(file);
    return folders_[folder].stamps[file - folder_starts_[folder]];
  }
  const std::string name = path(file);
  struct stat status{};
  if (::stat(name.c_str(), &status) != 0) {
    if (errno != ENOENT && errno != ELOOP && errno != ENOTDIR) fail_system_call("inspect", name);
    // A broken link or a missing file is an error only for whoever reads it.
    if (lstat(name.c_str(), &status) != 0) return {};
  }
  return {status.st_size, (status.st_mtim.tv_sec * 1'000'000'000) + status.st_mtim.tv_nsec,
          (status.st_ctim.tv_sec * 1'000'000'000) + status.st_ctim.tv_nsec};
}

std::vector<FileStamp> FileTree::spaced_stamps(int64_t count) const {
  constexpr int64_t kFilesPerTask = 256;
  std::vector<FileStamp> stamps(count);
  parallel_for(divide_up(count, kFilesPerTask), remote_ ? 1 : listing_threads(),
               [&](int64_t task, int /*worker*/) {
                 const int64_t end = std::min(count, (task + 1) * kFilesPerTask);
                 for (int64_t i = task * kFilesPerTask; i < end; ++i) {
                   stamps[i] = stamp(spaced_file(i, count));
                 }
               });
  return stamps;
}

}  // namespace headrace::storage
