#include "formats/parquet/decode/chunk_input.h"

#include <algorithm>

#include "core/fail.h"

namespace headrace::formats {

void ChunkInput::fail_damaged(int64_t level, std::string_view how) const {
  const int64_t levels_per_row = std::max<int64_t>(chunk.levels / group_rows, 1);
  fail<DataError>("'{}' is damaged in column '{}', near row {} ({}); write the file again", path,
                  column.field.name, group_start + std::min(level / levels_per_row, group_rows - 1),
                  how);
}

}  // namespace headrace::formats
