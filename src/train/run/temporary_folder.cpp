#include "train/run/temporary_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <mutex>
#include <optional>
#include <random>

#include "core/environment.h"
#include "core/fail.h"
#include "core/thread/fork_guard.h"
#include "storage/file_system.h"
#include "storage/local/file_lock.h"

namespace headrace::train {
namespace {

constexpr std::string_view kLockSuffix = ".owner";

void remove_folder(const std::filesystem::path& folder) {
  std::error_code left_for_later;
  std::filesystem::remove_all(folder, left_for_later);
}

/// One process's temporary folder. A locked file beside it shows that the process is alive.
class ProcessFolder {
 public:
  ProcessFolder() {
    const std::string root = own_temporary_root();
    for (const auto& entry : std::filesystem::directory_iterator(root)) {
      std::filesystem::path path = entry.path();
      if (path.extension() != kLockSuffix) continue;
      if (const auto abandoned = storage::FileLock::try_take(path))
        remove_folder(path.replace_extension());
    }
    while (!file_lock_) {
      path_ = fmt::format("{}/{:08x}", root, std::random_device()());
      if (auto file_lock = storage::FileLock::try_take(path_ + std::string(kLockSuffix))) {
        file_lock_.emplace(std::move(*file_lock));
      }
    }
  }
  ProcessFolder(const ProcessFolder&) = delete;
  ProcessFolder& operator=(const ProcessFolder&) = delete;
  ~ProcessFolder() {
    if (!inherited()) remove_folder(path_);
  }

  [[nodiscard]] bool inherited() const { return guard_.forked(); }

  std::string make_folder() {
    std::string folder = fmt::format("{}/{}", path_, count_++);
    storage::make_folders(folder, 0700);
    return folder;
  }

 private:
  ForkGuard guard_;
  std::string path_;
  std::optional<storage::FileLock> file_lock_;
  int64_t count_ = 0;
};

}  // namespace

std::string own_temporary_root() {
  std::string root = fmt::format(
      "{}/headrace-{}", storage::absolute_path(environment("TMPDIR").value_or("/tmp")), geteuid());
  storage::make_folders(root, 0700);
  struct stat status{};
  if (lstat(root.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid()) {
    fail<IoError>("'{}' is not this user's own folder; remove it, or set TMPDIR", root);
  }
  return root;
}

std::string make_temporary_folder() {
  static std::mutex mutex;
  static std::optional<ProcessFolder> folder;
  const std::scoped_lock lock(mutex);
  if (!folder || folder->inherited()) folder.emplace();
  return folder->make_folder();
}

}  // namespace headrace::train
