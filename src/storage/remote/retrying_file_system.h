#pragma once

#include <memory>

#include "headrace/error.h"
#include "storage/file_system.h"

namespace headrace::storage {

/// A failure that may go away: throttling, a server error, a reset connection or a time-out.
class TransientError : public IoError {
 public:
  using IoError::IoError;
};

/// A denied request. This too may go away, while credentials are being renewed.
class DeniedError : public IoError {
 public:
  using IoError::IoError;
};

struct RetryLimits {
  double proven_seconds = 0;  ///< The time to retry a call of a kind that has worked before.
  /// The time to retry a failure that may be a mistake in the set-up.
  double unproven_seconds = 3;
};

/// Wraps `inner` so that calls which throw one of those two errors are retried, with cancellable
/// pauses. The table gives the time limit:
///
///                      nothing has worked   other calls have   this kind of call has
///     TransientError   unproven             proven             proven
///     DeniedError      never                unproven           proven
///
/// The kinds of call are listing (`stat`, `list`), reading and removing. A write cannot be repeated
/// from outside, so a writer retries its own parts.
std::shared_ptr<const FileSystem> with_retries(std::shared_ptr<const FileSystem> inner,
                                               RetryLimits limits);

}  // namespace headrace::storage
