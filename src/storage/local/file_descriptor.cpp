#include "storage/local/file_descriptor.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <set>
#include <system_error>
#include <utility>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/thread/cancellation.h"

namespace headrace::storage {
namespace {

/// The descriptors that forked children must not keep. In a child they become /dev/null, so that
/// their numbers stay taken.
struct Withheld {
  static Withheld& instance() {
    static Withheld& withheld = []() -> Withheld& {
      pthread_atfork([] { instance().mutex.lock(); }, [] { instance().mutex.unlock(); },
                     [] { instance().replace_all(); });
      return *new Withheld;  // It is never freed, since threads may outlast the static objects.
    }();
    return withheld;
  }

  void replace_all() {
    const int nothing = ::open("/dev/null", O_RDONLY | O_CLOEXEC);
    for (const int number : numbers) dup3(nothing, number, O_CLOEXEC);
    close(nothing);
    mutex.unlock();
  }

  std::mutex mutex;
  std::set<int> numbers;
};

}  // namespace

void fail_system_call(std::string_view action, std::string_view path) {
  const int code = errno;
  const std::string message =
      fmt::format("cannot {} '{}': {}", action, path, std::generic_category().message(code));
  if (code == ENOENT) throw NotFoundError(message);
  if (code == ENOSPC || code == EDQUOT || code == EFBIG) throw NoSpaceError(message);
  throw IoError(message);
}

FileDescriptor::FileDescriptor(FileDescriptor&& other) noexcept
    : number_(std::exchange(other.number_, -1)),
      name_(std::move(other.name_)),
      withheld_(std::exchange(other.withheld_, false)) {}

FileDescriptor& FileDescriptor::operator=(FileDescriptor&& other) noexcept {
  std::swap(number_, other.number_);
  std::swap(name_, other.name_);
  std::swap(withheld_, other.withheld_);
  return *this;
}

FileDescriptor::~FileDescriptor() {
  if (withheld_) {
    const std::scoped_lock lock(Withheld::instance().mutex);
    Withheld::instance().numbers.erase(number_);
  }
  if (number_ >= 0) close(number_);
}

void FileDescriptor::withhold_from_children() {
  const std::scoped_lock lock(Withheld::instance().mutex);
  Withheld::instance().numbers.insert(number_);
  withheld_ = true;
}

std::optional<FileDescriptor> FileDescriptor::try_open(const std::string& path, int flags) {
  const int number = ::open(path.c_str(), flags | O_CLOEXEC, 0600);
  if (number < 0) return std::nullopt;
  return FileDescriptor(number, path);
}

FileDescriptor FileDescriptor::open(const std::string& path, int flags) {
  auto file = try_open(path, flags);
  if (!file) fail_system_call("open", path);
  return std::move(*file);
}

FileDescriptor FileDescriptor::unnamed(const std::string& folder) {
  if (auto file = try_open(folder, O_TMPFILE | O_RDWR)) return std::move(*file);
  // Network file systems lack O_TMPFILE.
  std::string path = folder + "/.headrace-XXXXXX";
  const int number = mkostemp(path.data(), O_CLOEXEC);
  if (number < 0) fail_system_call("make a file in", folder);
  unlink(path.c_str());
  return {number, folder};
}

int64_t FileDescriptor::size() const {
  struct stat status{};
  if (fstat(number_, &status) != 0) fail_system_call("inspect", name_);
  return status.st_size;
}

void FileDescriptor::read(int64_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const ssize_t count = pread(number_, out.data(), out.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_system_call("read", name_);
    if (count == 0) fail<IoError>("'{}' was cut short at byte {} while in use", name_, offset);
    offset += count;
    out = out.subspan(count);
  }
}

void FileDescriptor::write(int64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(number_, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_system_call("write to", name_);
    offset += count;
    bytes = bytes.subspan(count);
  }
}

void FileDescriptor::allocate(int64_t bytes) const {
  int code = 0;
  do {
    code = posix_fallocate(number_, 0, std::max<int64_t>(bytes, 1));
  } while (code == EINTR);
  errno = code;
  if (code != 0) fail_system_call("allocate space in", name_);
}

void FileDescriptor::truncate(int64_t bytes) const {
  if (ftruncate(number_, bytes) != 0) fail_system_call("resize", name_);
}

Buffer FileDescriptor::map(int64_t bytes, bool writable) const {
  void* memory =
      mmap(nullptr, bytes, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, number_, 0);
  if (memory == MAP_FAILED) fail_system_call("map", name_);
  madvise(memory, bytes, MADV_HUGEPAGE);
  const auto unmap = [bytes](std::byte* data) { munmap(data, bytes); };
  return {std::shared_ptr<std::byte>(static_cast<std::byte*>(memory), unmap), bytes};
}

bool FileDescriptor::try_lock(bool exclusive) const {
  if (flock(number_, (exclusive ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK && errno != EINTR) fail_system_call("lock", name_);
  return false;
}

void FileDescriptor::lock(bool exclusive) const {
  while (!try_lock(exclusive)) sleep_cancellably(std::chrono::milliseconds(2));
}

void make_folders(const std::string& path, unsigned mode, unsigned parents_mode) {
  if (mkdir(path.c_str(), mode) == 0 || errno == EEXIST) return;
  const size_t slash = path.rfind('/');
  if (errno == ENOENT && slash != std::string::npos && slash > 0) {
    make_folders(path.substr(0, slash), parents_mode, parents_mode);
    if (mkdir(path.c_str(), mode) == 0 || errno == EEXIST) return;
  }
  fail_system_call("make the folder", path);
}

int64_t DiskSpace::spare_bytes() const {
  return std::max<int64_t>(free_bytes - std::min(total_bytes / 20, kGiB), 0);
}

DiskSpace disk_space(const std::string& folder) {
  struct statvfs status{};
  if (statvfs(folder.c_str(), &status) != 0) fail_system_call("inspect", folder);
  return {static_cast<int64_t>(status.f_blocks * status.f_frsize),
          static_cast<int64_t>(status.f_bavail * status.f_frsize)};
}

}  // namespace headrace::storage
