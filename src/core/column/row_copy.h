#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/memory/buffer_pool.h"
#include "headrace/batch.h"

// Copies chosen rows between columns of one field. Gaps go with their rows.
namespace headrace::inline core {

/// Returns a column for a source or a transform to fill. A ragged one is empty.
Column allocate_column(const Field& field, int64_t rows, const BufferPool& pool);

/// Returns the `rows` of `from`, in ascending order if it has gaps. The cells are shared with
/// `from`.
Column gather_rows(const Column& from, const Field& field, std::span<const int64_t> rows,
                   const BufferPool& pool);

/// Puts row i of `from` in row `rows[i]` of `to`, which has room for it. The cells are shared. A
/// single row may lie in its place already.
void scatter_rows(const Column& from, const Field& field, std::span<const int64_t> rows,
                  Column& to);

/// Gives `column` its own copy of its cells, so that they outlive whatever they pointed into.
void copy_cells(Column& column, const BufferPool& pool);

/// Returns the numbers from `first` on.
std::vector<int64_t> consecutive(int64_t first, int64_t count);

}  // namespace headrace::inline core
