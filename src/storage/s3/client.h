#pragma once

#include <arrow/filesystem/s3fs.h>

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "core/thread/fork_guard.h"
#include "headrace/storage_options.h"
#include "storage/s3/call_guard.h"
#include "storage/s3/errors.h"

namespace headrace::storage {

/// The connections to S3 for one set of settings. Thread-safe. A forked child makes its own
/// connections.
class S3Client {
 public:
  /// Returns the client that is in use for these resolved settings, or a new one.
  static std::shared_ptr<S3Client> shared(const StorageOptions& settings);

  explicit S3Client(StorageOptions settings) : settings_(std::move(settings)) {}
  ~S3Client();
  S3Client(const S3Client&) = delete;
  S3Client& operator=(const S3Client&) = delete;

  [[nodiscard]] const StorageOptions& settings() const { return settings_; }

  /// Returns Arrow's file system for the bucket of `path`. The first call may search for
  /// credentials.
  arrow::fs::S3FileSystem& arrow_for(const std::string& path, const S3CallGuard& call_guard);

  /// Switches the bucket of `path` to the region that `failure` names, unless the user chose a
  /// region. Returns whether it did.
  bool follow_region(const std::string& path, const S3Error& failure,
                     const S3CallGuard& call_guard);

  /// Throws the error for a `status` that is not OK.
  void check(const arrow::Status& status, std::string_view action, const std::string& path) const;

  /// Runs one of the asynchronous steps that Arrow has queued for this thread, such as fetching a
  /// page of a listing. Returns false if there is none.
  static bool run_queued_step(const S3CallGuard& call_guard);
  static void drop_queued_steps();

 private:
  using Connections = std::map<std::string, std::shared_ptr<arrow::fs::S3FileSystem>>;

  StorageOptions settings_;
  mutable std::mutex mutex_;  ///< It is held only under an `S3CallGuard`, so never at a fork.
  ForkGuard guard_;
  std::unique_ptr<Connections> by_region_ = std::make_unique<Connections>();
  std::map<std::string, std::string> bucket_regions_;
};

}  // namespace headrace::storage
