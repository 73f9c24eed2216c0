#include "predict/folder_lock.h"

#include "core/fail.h"

namespace headrace::predict {

FolderLock::FolderLock(const std::string& folder, const StorageOptions& options)
    : subfolder_(fmt::format("{}/{}", folder, kSubfolder), options, storage::Durability::kCached,
                 storage::Access::kByUmask) {
  if (!subfolder_.remote()) storage::make_folders(subfolder_.path(), 0777);
  try {
    lock_.emplace(subfolder_);
  } catch (const StateError&) {
    fail<StateError>(
        "'{}' is being written by another program. Wait for that one or end it, or pass another "
        "folder",
        folder);
  }
  if (subfolder_.remote()) renewer_.emplace().start("hr-lease", [this] { keep_renewing(); });
}

FolderLock::~FolderLock() {
  renewer_.reset();
  if (failure_) return;
  try {
    // A driver that was killed may have left files.
    for (const std::string& name : subfolder_.list("")) {
      if (name != ".lock" && name != "lease") subfolder_.remove(name);
    }
    lock_->release();
    subfolder_.remove_if_empty("");
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next run removes them.
  }
}

void FolderLock::keep_renewing() {
  try {
    while (true) {
      sleep_cancellably(std::chrono::seconds(1));
      lock_->renew();
    }
  } catch (const Error&) {
    const std::scoped_lock lock(mutex_);
    failure_ = std::current_exception();
  }
}

void FolderLock::check() {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace headrace::predict
