#pragma once

#include <cstdint>

#include "core/column/cells.h"

namespace headrace::formats {

/// Decompresses a page to exactly `content_bytes`. Its first `plain_bytes` are copied as they are.
/// `codec` is an arrow::Compression. Damage throws a parquet::ParquetException.
Buffer decompress_page(int codec, Cell stored, int64_t plain_bytes, int64_t content_bytes,
                       const BufferPool& pool);

}  // namespace headrace::formats
