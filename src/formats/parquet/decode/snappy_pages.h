#pragma once

#include <memory>

#include "core/memory/buffer_pool.h"

namespace parquet {
class PageReader;
}

namespace headrace::formats {

/// Decompresses pages with our own Snappy decoder. `stored` must have been opened as if its Snappy
/// column were not compressed.
std::unique_ptr<parquet::PageReader> with_snappy(std::unique_ptr<parquet::PageReader> stored,
                                                 BufferPool pool);

}  // namespace headrace::formats
