#pragma once

#include <arrow/memory_pool.h>

namespace headrace::storage {

/// The memory pool for Arrow's S3 client. It returns a large buffer to the system when it is freed.
///
/// Arrow fills a buffer of 10 MiB for every upload, however small. malloc would keep one for each
/// I/O thread that has ever written, so that a long run would seem to leak.
arrow::MemoryPool* s3_memory_pool();

}  // namespace headrace::storage
