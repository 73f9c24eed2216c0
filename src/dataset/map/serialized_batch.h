#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/memory/buffer_pool.h"
#include "headrace/batch.h"

namespace headrace::dataset {

/// Copies `rows` of the columns into one buffer, which another process of this build can open.
Buffer serialize_columns(const Schema& schema, std::span<const Column* const> columns,
                         std::span<const int64_t> rows, const BufferPool& pool);

struct ColumnViews {
  int64_t rows = 0;
  std::vector<Column> columns;  ///< They share the buffer.
};

ColumnViews view_columns(const Schema& schema, const Buffer& bytes);

}  // namespace headrace::dataset
