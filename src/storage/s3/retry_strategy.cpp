#include "storage/s3/retry_strategy.h"

#include <arrow/filesystem/s3fs.h>

#include "core/thread/cancellation.h"
#include "headrace/interrupt.h"
#include "storage/s3/call_guard.h"

namespace headrace::storage {
namespace {

thread_local S3RetryScope* current = nullptr;

class Strategy : public arrow::fs::S3RetryStrategy {
 public:
  bool ShouldRetry(const AWSErrorDetail& error, int64_t attempted_retries) override {
    return current != nullptr && current->should_retry(error.should_retry, attempted_retries == 0);
  }

  /// `ShouldRetry` has already slept, because the SDK's own sleep could not be cancelled.
  int64_t CalculateDelayBeforeNextRetry(const AWSErrorDetail& /*error*/,
                                        int64_t /*attempted_retries*/) override {
    return 0;
  }
};

}  // namespace

S3RetryScope::S3RetryScope(double limit_seconds) : limit_seconds_(limit_seconds) {
  current = this;
}

S3RetryScope::~S3RetryScope() {
  current = nullptr;
}

std::shared_ptr<arrow::fs::S3RetryStrategy> S3RetryScope::strategy() {
  return std::make_shared<Strategy>();
}

bool S3RetryScope::should_retry(bool transient, bool first_failure) {
  if (transient && pause(first_failure)) return true;
  gave_up_ = true;
  return false;
}

bool S3RetryScope::pause(bool first_failure) {
  if (first_failure) backoff_ = {};
  try {
    const InterruptScope scope([] {
      if (S3CallGuard::closing()) throw Cancelled();
    });
    return backoff_.pause(limit_seconds_);
  } catch (const Cancelled&) {
    return false;
  }
}

}  // namespace headrace::storage
