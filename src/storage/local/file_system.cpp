#include "storage/local/file_system.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/fingerprint.h"
#include "core/thread/cancellation.h"
#include "storage/local/file_descriptor.h"

namespace headrace::storage {
namespace {

FileInfo info_from(std::string path, const struct stat& status) {
  return {.path = std::move(path),
          .size = status.st_size,
          .modified_ns = (status.st_mtim.tv_sec * 1'000'000'000) + status.st_mtim.tv_nsec,
          .folder = S_ISDIR(status.st_mode),
          .changed_ns = (status.st_ctim.tv_sec * 1'000'000'000) + status.st_ctim.tv_nsec};
}

class LocalFile : public File {
 public:
  explicit LocalFile(const FileInfo& info)
      : descriptor_(FileDescriptor::open(info.path, O_RDONLY)), info_(info) {}

  void read(int64_t offset, std::span<std::byte> out) const override {
    check_range(info_, offset, std::ssize(out));
    struct stat status{};
    if (fstat(descriptor_.number(), &status) != 0) fail_system_call("inspect", info_.path);
    const FileInfo now = info_from({}, status);
    if (now.size != info_.size || now.modified_ns != info_.modified_ns) fail_changed(info_);
    descriptor_.read(offset, out);
  }

 private:
  FileDescriptor descriptor_;
  FileInfo info_;
};

/// Writes under a hidden name, which readers skip, and renames the file on commit.
class LocalWriter : public FileWriter {
 public:
  LocalWriter(std::string path, Durability durability, Access access)
      : path_(std::move(path)), durability_(durability), descriptor_(-1, path_) {
    const std::string folder = path_.substr(0, path_.rfind('/'));
    const unsigned mode = access == Access::kOwner ? 0700 : 0777;
    if (!folder.empty()) make_folders(folder, mode, mode);
    // The name is random, because hosts and containers that share a folder can have the same pids.
    temporary_path_ = fmt::format("{}/.headrace-{}.part", folder, random_fingerprint());
    const int number =
        ::open(temporary_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode & 0666);
    if (number < 0) fail_system_call("create", path_);
    descriptor_ = FileDescriptor(number, path_);
  }
  LocalWriter(const LocalWriter&) = delete;
  LocalWriter& operator=(const LocalWriter&) = delete;
  ~LocalWriter() override { unlink(temporary_path_.c_str()); }

  void write(std::span<const std::byte> bytes) override {
    const int64_t direct = durability_ == Durability::kFlushed ? write_directly(bytes) : 0;
    descriptor_.write(size_ + direct, bytes.subspan(direct));
    size_ += std::ssize(bytes);
  }

  void commit() override {
    const bool flush = durability_ == Durability::kFlushed;
    if (flush && fdatasync(descriptor_.number()) != 0) fail_system_call("write", path_);
    if (std::rename(temporary_path_.c_str(), path_.c_str()) != 0) fail_system_call("create", path_);
    if (!flush) return;
    // Not every file system can flush a folder.
    const auto folder = FileDescriptor::try_open(path_.substr(0, path_.rfind('/') + 1), O_RDONLY);
    if (folder) fsync(folder->number());
  }

 private:
  /// Bytes that must reach the disk anyway gain nothing from the page cache, and filling that takes
  /// far more CPU time than the write. Returns how many it has written: none if they are few or not
  /// aligned, or if the file system refuses.
  [[nodiscard]] int64_t write_directly(std::span<const std::byte> bytes) const {
    constexpr int64_t kBlockBytes = 4096;
    const int64_t edges = reinterpret_cast<intptr_t>(bytes.data()) | std::ssize(bytes) | size_;
    if (std::ssize(bytes) < kMiB || edges % kBlockBytes != 0) return 0;
    if (fcntl(descriptor_.number(), F_SETFL, O_DIRECT) != 0) return 0;
    const ssize_t written = pwrite(descriptor_.number(), bytes.data(), bytes.size(), size_);
    if (fcntl(descriptor_.number(), F_SETFL, 0) != 0) fail_system_call("write to", path_);
    return std::max<int64_t>(written, 0);
  }

  std::string path_;
  Durability durability_;
  std::string temporary_path_;
  FileDescriptor descriptor_;
  int64_t size_ = 0;
};

class Walk {
 public:
  explicit Walk(bool recursive) : recursive_(recursive) {}

  void visit(const std::string& folder) {
    const auto close_folder = [](DIR* open_folder) { closedir(open_folder); };
    const std::unique_ptr<DIR, decltype(close_folder)> stream(opendir(folder.c_str()));
    struct stat status{};
    if (!stream || fstat(dirfd(stream.get()), &status) != 0) fail_system_call("list", folder);
    const std::pair identity(status.st_dev, status.st_ino);
    if (std::ranges::find(above_, identity) != above_.end()) return;
    above_.push_back(identity);
    const std::string prefix = folder == "/" ? folder : folder + '/';
    while (true) {
      errno = 0;
      const dirent* entry = readdir(stream.get());
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") add(dirfd(stream.get()), prefix, entry->d_name);
    }
    if (errno != 0) fail_system_call("list", folder);
    above_.pop_back();
  }

  std::vector<FileInfo> found;

 private:
  void add(int folder, const std::string& prefix, const char* name) {
    check_cancelled();
    struct stat status{};
    if (fstatat(folder, name, &status, 0) != 0) {
      if (errno != ENOENT && errno != ELOOP) fail_system_call("inspect", prefix + name);
      // A broken link is listed, so that opening it reports the missing file.
      if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0) return;
    }
    if (S_ISDIR(status.st_mode) && recursive_) {
      visit(prefix + name);
    } else if (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)) {
      found.push_back(info_from(prefix + name, status));
    }
  }

  bool recursive_;
  std::vector<std::pair<dev_t, ino_t>> above_;
};

class LocalFileSystem : public FileSystem {
 public:
  LocalFileSystem(Durability durability, Access access)
      : durability_(durability), access_(access) {}

  [[nodiscard]] std::optional<FileInfo> stat(const std::string& path) const override {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) {
      if (errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG) return std::nullopt;
      fail_system_call("inspect", path);
    }
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode)) {
      fail<IoError>("'{}' is a pipe, socket or device; only files and folders can be read", path);
    }
    return info_from(path, status);
  }

  [[nodiscard]] std::vector<FileInfo> list(const std::string& folder,
                                           bool recursive) const override {
    Walk walk(recursive);
    walk.visit(folder);
    return std::move(walk.found);
  }

  [[nodiscard]] std::unique_ptr<File> open(const FileInfo& file) const override {
    return std::make_unique<LocalFile>(file);
  }

  [[nodiscard]] std::unique_ptr<FileWriter> create(const std::string& path) const override {
    return std::make_unique<LocalWriter>(path, durability_, access_);
  }

  void remove(const std::string& path) const override {
    if (unlink(path.c_str()) != 0 && errno != ENOENT) fail_system_call("remove", path);
  }

 private:
  Durability durability_;
  Access access_;
};

}  // namespace

std::shared_ptr<const FileSystem> local_file_system(Durability durability, Access access) {
  return std::make_shared<LocalFileSystem>(durability, access);
}

}  // namespace headrace::storage
