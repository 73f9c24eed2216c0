#pragma once

#include <arrow/filesystem/gcsfs.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "core/thread/locked_cache.h"
#include "headrace/storage_options.h"
#include "storage/remote/call_guard.h"
#include "storage/remote/throttle.h"

namespace headrace::storage {

/// Reaches Google Cloud Storage through Arrow, for one set of settings. Thread-safe. A forked child
/// makes its own connections.
class GcsClient {
 public:
  /// Google's library retries by itself, and cannot be cancelled while it does. So it gives up
  /// soon, except within an upload, which cannot be repeated from outside.
  enum class Patience { kBrief, kWholeRetryTime };

  /// Returns the client that is in use for these options, or a new one.
  static std::shared_ptr<GcsClient> shared(const StorageOptions& options);

  explicit GcsClient(StorageOptions settings) : settings_(std::move(settings)) {}

  [[nodiscard]] std::string host() const;
  [[nodiscard]] double retry_seconds() const { return settings_.retry_seconds; }

  /// Runs `work` under a `CallGuard`, once the store has room for it. It blocks, so call it on an
  /// I/O thread.
  using Work = std::function<arrow::Status(arrow::fs::FileSystem&)>;
  arrow::Status call(const Work& work, Patience patience = Patience::kBrief);

  /// Throws the error for a `status` that is not OK. `action` is a verb, such as "read".
  void check(const arrow::Status& status, std::string_view action, const std::string& path) const;

  static bool is_missing(const arrow::Status& status);

 private:
  struct Connections {
    Throttle throttle;
    std::mutex mutex;  ///< It is held only under a `CallGuard`.
    std::array<std::shared_ptr<arrow::fs::GcsFileSystem>, 2> by_patience;
  };

  StorageOptions settings_;
  LockedCache<std::unique_ptr<Connections, GuardedDelete>> connections_;
};

}  // namespace headrace::storage
