#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/memory/buffer_pool.h"
#include "storage/file_system.h"
#include "storage/remote/range_coalescing.h"

namespace headrace::storage {

/// Starts fetching `ranges` of a remote file on the I/O threads, as `FetchPlan` says, and returns a
/// view of the file for each range. A view can read any bytes, but is fast only for reads that go
/// forward through its range. Dropping the views abandons the requests in flight.
std::vector<std::shared_ptr<const File>> prefetch(const std::shared_ptr<const File>& file,
                                                  int64_t file_bytes,
                                                  std::span<const ReadRange> ranges,
                                                  const BufferPool& pool);

}  // namespace headrace::storage
