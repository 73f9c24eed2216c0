#pragma once

#include <arrow/filesystem/s3fs.h>
#include <arrow/util/functional.h>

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
  /// credentials. Unless the user chose a region, the first call for a bucket asks for its region.
  arrow::fs::S3FileSystem& arrow_for(const std::string& path, const S3CallGuard& call_guard);

  /// Throws the error for a `status` that is not OK.
  void check(const arrow::Status& status, std::string_view action, const std::string& path) const;

  /// One of Arrow's asynchronous steps, such as fetching a page of a listing or sending a part of
  /// an upload. Arrow queues it for the thread that asked for it. It must run under a guard.
  using Step = arrow::internal::FnOnce<void()>;

  /// Returns this thread's next step, or an empty one if there is none.
  static Step take_queued_step();

  /// Runs this thread's next step. Returns false if there is none.
  static bool run_queued_step(const S3CallGuard& call_guard);
  static void drop_queued_steps();

 private:
  using Connections = std::map<std::string, std::shared_ptr<arrow::fs::S3FileSystem>>;

  arrow::fs::S3FileSystem& arrow_in(const std::string& region, const std::string& path);
  std::string region_of(const std::string& path);

  StorageOptions settings_;
  mutable std::mutex mutex_;  ///< It is held only under an `S3CallGuard`, so never at a fork.
  ForkGuard guard_;
  std::unique_ptr<Connections> by_region_ = std::make_unique<Connections>();
  std::map<std::string, std::string> bucket_regions_;
};

}  // namespace headrace::storage
