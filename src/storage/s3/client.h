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

/// The connections of one set of settings. Thread-safe; a forked child makes its own.
class S3Client {
 public:
  /// The client that is in use for these resolved settings, or a new one.
  static std::shared_ptr<S3Client> shared(const StorageOptions& settings);

  explicit S3Client(StorageOptions settings) : settings_(std::move(settings)) {}
  ~S3Client();
  S3Client(const S3Client&) = delete;
  S3Client& operator=(const S3Client&) = delete;

  [[nodiscard]] const StorageOptions& settings() const { return settings_; }

  /// Arrow's file system for the bucket of `path`. The first call may look for credentials.
  arrow::fs::S3FileSystem& arrow_for(const std::string& path, const S3CallGuard& turn);

  /// Takes the region that `failure` names for the bucket of `path`, unless the user chose one.
  bool follow_region(const std::string& path, const S3Error& failure, const S3CallGuard& turn);

  /// Throws the error for a `status` that is not OK.
  void check(const arrow::Status& status, std::string_view action, const std::string& path) const;

  /// Runs one of the steps that Arrow has queued for this thread: a page of a listing. False if
  /// there is none.
  static bool run_queued_step(const S3CallGuard& turn);
  static void drop_queued_steps();

 private:
  using Connections = std::map<std::string, std::shared_ptr<arrow::fs::S3FileSystem>>;

  StorageOptions settings_;
  mutable std::mutex mutex_;  ///< Only ever held within a turn, so never at a fork.
  ForkGuard guard_;
  std::unique_ptr<Connections> by_region_ = std::make_unique<Connections>();
  std::map<std::string, std::string> bucket_regions_;
};

}  // namespace headrace::storage
