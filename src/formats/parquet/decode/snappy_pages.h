#pragma once

#include <memory>

#include "core/memory/buffer_pool.h"

namespace parquet {
class PageReader;
}

namespace headrace::formats {

/// Decompresses the pages of a reader that was told that its Snappy column is not compressed.
std::unique_ptr<parquet::PageReader> with_snappy(std::unique_ptr<parquet::PageReader> stored,
                                                 BufferPool pool);

}  // namespace headrace::formats
