#pragma once

#include <cstdint>

#include "core/column/cells.h"
#include "formats/parquet/decode/page_header.h"

namespace headrace::formats {

/// Returns the content of a page, or a start of it that has at least `wanted_bytes`. `codec` is an
/// arrow::Compression. Damage throws a parquet::ParquetException.
Buffer decompress_page(int codec, const PageHeader& header, Cell stored, int64_t wanted_bytes,
                       const BufferPool& pool);

}  // namespace headrace::formats
