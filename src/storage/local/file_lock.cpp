#include "storage/local/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/progress.h"
#include "core/thread/cancellation.h"

namespace headrace::storage {

bool still_linked(const FileDescriptor& file) {
  struct stat opened{};
  struct stat named{};
  return fstat(file.number(), &opened) == 0 && stat(file.name().c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

std::optional<FileLock> FileLock::try_take(const std::string& path) {
  while (true) {
    FileDescriptor file = FileDescriptor::open(path, O_RDWR | O_CREAT | O_NOFOLLOW);
    file.withhold_from_children();
    if (!file.try_lock(/*exclusive=*/true)) return std::nullopt;
    // The last holder may have removed the file between our opening and locking it.
    if (still_linked(file)) {
      file.truncate(0);
      return FileLock(std::move(file));
    }
  }
}

FileLock FileLock::take(const std::string& path, const std::string& waiting_for) {
  Progress progress("waiting for " + waiting_for);
  while (true) {
    if (auto lock = try_take(path)) return std::move(*lock);
    sleep_cancellably(std::chrono::milliseconds(5));
    progress.add(0, !waiting_for.empty());
  }
}

FileLock::~FileLock() {
  if (file_.number() < 0 || guard_.forked()) return;
  unlink(file_.name().c_str());
  // A child that is being started may briefly have a copy of the descriptor.
  flock(file_.number(), LOCK_UN);
}

void FileLock::publish(int64_t number) const {
  // The number is stored as the length of a sparse file, which needs no disk space.
  file_.truncate(number);
}

int64_t FileLock::published(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? status.st_size : 0;
}

}  // namespace headrace::storage
