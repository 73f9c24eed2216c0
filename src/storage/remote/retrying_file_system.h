#pragma once

#include <memory>

#include "headrace/error.h"
#include "storage/file_system.h"

namespace headrace::storage {

/// A failure that may pass: throttling, a server's error, a reset or a time-out.
class TransientError : public IoError {
 public:
  using IoError::IoError;
};

/// A refusal, which may pass too while credentials are renewed.
class DeniedError : public IoError {
 public:
  using IoError::IoError;
};

struct RetryLimits {
  double proven_seconds = 0;    ///< For what has worked before.
  double unproven_seconds = 3;  ///< For what may be a mistake in the set-up.
};

/// Repeats the calls of `inner` that throw one of those two, with cancellable pauses:
///
///                      nothing has worked   other calls have   this kind of call has
///     TransientError   unproven             proven             proven
///     DeniedError      never                unproven           proven
///
/// The kinds are looking (`stat`, `list`), reading and removing. A writer cannot go back, so it is
/// left to resend its own parts.
std::shared_ptr<const FileSystem> with_retries(std::shared_ptr<const FileSystem> inner,
                                               RetryLimits limits);

}  // namespace headrace::storage
