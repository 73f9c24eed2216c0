#pragma once

#include <memory>

#include "storage/remote/backoff.h"

namespace arrow::fs {
class S3RetryStrategy;
}

namespace headrace::storage {

/// While it lives, Arrow repeats the requests of this thread that fail in passing. It is for steps
/// that cannot be repeated from outside: a later page of a listing, or a part of an upload.
class S3RetryScope {
 public:
  explicit S3RetryScope(double limit_seconds);
  ~S3RetryScope();
  S3RetryScope(const S3RetryScope&) = delete;
  S3RetryScope& operator=(const S3RetryScope&) = delete;

  /// What a client needs for this. Outside such a scope it never retries.
  static std::shared_ptr<arrow::fs::S3RetryStrategy> strategy();

  /// Whether to try again. Does not throw, as the AWS SDK calls it.
  bool pause(bool first_failure);

 private:
  double limit_seconds_;
  Backoff backoff_;
};

}  // namespace headrace::storage
