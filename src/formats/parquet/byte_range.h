#pragma once

#include <algorithm>

#include "formats/parquet/footer.h"
#include "storage/remote/range_coalescing.h"

namespace headrace::formats {

/// Estimates the bytes of a column chunk that are needed to read `rows`, in a row group of
/// `group_rows` rows.
inline storage::ReadRange estimate_range(const ParquetChunk& chunk, Range rows,
                                         int64_t group_rows) {
  const Range data{chunk.bytes.begin + chunk.dictionary_bytes, chunk.bytes.end};
  const auto offset_of = [&](int64_t row) {
    const double share = static_cast<double>(row) / static_cast<double>(group_rows);
    return data.begin + static_cast<int64_t>(share * static_cast<double>(data.size()));
  };
  const int64_t begin = offset_of(rows.begin) - chunk.page_bytes;
  const int64_t end = offset_of(rows.end) + chunk.page_bytes;
  return {.bytes = chunk.bytes,
          .wanted = {begin <= data.begin ? chunk.bytes.begin : begin, std::min(end, data.end)},
          .head_bytes = chunk.dictionary_bytes + kPageHeaderBytes,
          .read_bytes = chunk.page_bytes};
}

}  // namespace headrace::formats
