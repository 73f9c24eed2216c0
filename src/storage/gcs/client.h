#pragma once

#include <arrow/filesystem/gcsfs.h>

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/thread/locked_cache.h"
#include "headrace/storage_options.h"
#include "storage/remote/blocking_call.h"
#include "storage/remote/call_guard.h"

namespace headrace::storage {

/// Reaches Google Cloud Storage through Arrow, for one set of settings. Thread-safe. A forked child
/// makes its own connections.
class GcsClient {
 public:
  struct Call {
    /// For a call that may be hedged and timed out, the most bytes that it fetches. Arrow does not
    /// tell of a call's progress, so a listing or an upload is left to Google's own time limits.
    std::optional<int64_t> bytes;

    /// Google's library retries by itself. It gives up soon, except within an upload, which cannot
    /// be repeated from outside.
    bool patient = false;
  };

  /// Returns the client that is in use for these options, or a new one.
  static std::shared_ptr<GcsClient> shared(const StorageOptions& options);

  explicit GcsClient(StorageOptions settings) : settings_(std::move(settings)) {}

  [[nodiscard]] std::string host() const;
  [[nodiscard]] double retry_seconds() const { return settings_.retry_seconds; }

  /// Runs `work` under a `CallGuard` and by `run_blocking`, so it must own all that it touches.
  template <typename T>
  arrow::Result<T> call(const Call& how,
                        const std::function<arrow::Result<T>(arrow::fs::FileSystem&)>& work) {
    const std::shared_ptr<Connections> shared = connections();
    Throttle::Slot slot(shared->throttle);
    const Stopwatch watch;
    std::optional<arrow::Result<T>> result = run_blocking<arrow::Result<T>>(
        [shared, how, work]() -> arrow::Result<T> {
          const CallGuard guard;
          ARROW_ASSIGN_OR_RAISE(arrow::fs::FileSystem * system, shared->system(how.patient));
          arrow::Result<T> done = work(*system);
          close_at_exit_once();
          return done;
        },
        how.bytes ? &slot : nullptr, limit_seconds(how));
    if (!result) {
      slot.time_out();
      return arrow::Status::IOError("no answer in time");
    }
    report(result->status(), watch.seconds(), limit_seconds(how), slot);
    return *std::move(result);
  }

  /// Throws the error for a `status` that is not OK. `action` is a verb, such as "read".
  void check(const arrow::Status& status, std::string_view action, const std::string& path) const;

  static bool is_missing(const arrow::Status& status);

 private:
  struct Connections {
    /// The caller must hold a `CallGuard`.
    arrow::Result<arrow::fs::FileSystem*> system(bool patient);

    StorageOptions settings;
    Throttle throttle;
    std::mutex mutex;
    std::array<std::shared_ptr<arrow::fs::GcsFileSystem>, 2> by_patience;
  };

  std::shared_ptr<Connections> connections();
  [[nodiscard]] double limit_seconds(const Call& how) const;
  static void close_at_exit_once();
  static void report(const arrow::Status& status, double seconds, double limit_seconds,
                     Throttle::Slot& slot);

  StorageOptions settings_;
  LockedCache<std::shared_ptr<Connections>> connections_;
};

}  // namespace headrace::storage
