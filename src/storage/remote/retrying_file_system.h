#pragma once

#include <memory>

#include "storage/file_system.h"
#include "storage/remote/retrier.h"

namespace headrace::storage {

/// Wraps `inner` so that one `Retrier` repeats its calls. The kinds of call are listing (`stat`,
/// `list`), reading and removing. A write cannot be repeated from outside, so a writer retries its
/// own parts.
std::shared_ptr<const FileSystem> with_retries(std::shared_ptr<const FileSystem> inner,
                                               RetryLimits limits);

}  // namespace headrace::storage
