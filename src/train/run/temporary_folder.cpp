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

constexpr std::string_view kClaimEnding = ".owner";

void remove_folder(const std::filesystem::path& folder) {
  std::error_code left_for_later;
  std::filesystem::remove_all(folder, left_for_later);
}

/// A process's folder, beside the claim that shows it to be alive.
class Home {
 public:
  Home() {
    const std::string root = own_temporary_root();
    for (const auto& entry : std::filesystem::directory_iterator(root)) {
      std::filesystem::path path = entry.path();
      if (path.extension() != kClaimEnding) continue;
      if (const auto abandoned = storage::FileLock::try_take(path))
        remove_folder(path.replace_extension());
    }
    while (!claim_) {
      path_ = fmt::format("{}/{:08x}", root, std::random_device()());
      if (auto claim = storage::FileLock::try_take(path_ + std::string(kClaimEnding))) {
        claim_.emplace(std::move(*claim));
      }
    }
  }
  Home(const Home&) = delete;
  Home& operator=(const Home&) = delete;
  ~Home() {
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
  std::optional<storage::FileLock> claim_;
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
  static std::optional<Home> home;
  const std::scoped_lock lock(mutex);
  if (!home || home->inherited()) home.emplace();
  return home->make_folder();
}

}  // namespace headrace::train
