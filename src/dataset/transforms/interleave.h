#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace headrace::dataset {

/// Turns columns into rows: row r of `out`, `stride` bytes after the one before, starts with the
/// r-th `widths[i]` bytes of each `columns[i]`.
void interleave(std::span<const std::byte* const> columns, std::span<const int64_t> widths,
                int64_t rows, std::byte* out, int64_t stride);

}  // namespace headrace::dataset
