#pragma once

#include <exception>
#include <mutex>
#include <optional>
#include <string>

#include "core/thread/cancellation.h"
#include "train/run/run_folder.h"
#include "train/run/run_lock.h"

namespace headrace::predict {

/// Keeps other predictions out of a folder. Its files are in a subfolder that goes with the lock,
/// since Polars cannot read a folder that holds anything but Parquet and empty files.
class FolderLock {
 public:
  static constexpr std::string_view kSubfolder = "_headrace";

  /// Throws StateError if the folder is in use.
  FolderLock(const std::string& folder, const StorageOptions& options);
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

  [[nodiscard]] const train::RunFolder& subfolder() const { return subfolder_; }

  /// Throws if the lock has been lost.
  void check();

 private:
  void keep_renewing();

  train::RunFolder subfolder_;
  std::optional<train::RunLock> lock_;
  std::mutex mutex_;
  std::exception_ptr failure_;
  std::optional<ThreadGroup> renewer_;
};

}  // namespace headrace::predict
