#pragma once

#include <memory>

#include "storage/remote/backoff.h"

namespace arrow::fs {
class S3RetryStrategy;
}

namespace headrace::storage {

/// While one of these exists, Arrow retries this thread's requests after transient failures. It is
/// for steps that `with_retries` cannot repeat: a later page of a listing, or a part of an upload.
class S3RetryScope {
 public:
  explicit S3RetryScope(double limit_seconds);
  ~S3RetryScope();
  S3RetryScope(const S3RetryScope&) = delete;
  S3RetryScope& operator=(const S3RetryScope&) = delete;

  /// The retry strategy to give to Arrow's client. Outside an `S3RetryScope` it never retries.
  static std::shared_ptr<arrow::fs::S3RetryStrategy> strategy();

  /// Returns whether to try again after a failure, and sleeps first if so. It does not throw,
  /// because the AWS SDK calls it.
  bool should_retry(bool transient, bool first_failure);

  /// Whether a request has failed for good.
  [[nodiscard]] bool gave_up() const { return gave_up_; }

 private:
  bool pause(bool first_failure);

  double limit_seconds_;
  Backoff backoff_;
  bool gave_up_ = false;
};

}  // namespace headrace::storage
