#pragma once

#include <cstddef>
#include <span>

#include "core/memory/buffer_pool.h"
#include "headrace/batch.h"

namespace headrace::inline core {

/// Fills `bytes` with copies of `value`, of which they hold a whole number.
void fill_with(std::span<std::byte> bytes, std::span<const std::byte> value);

/// Turns each column whose field has a `pad_value` into an array, as long as its longest row.
void pad_to_longest(Batch& batch, const BufferPool& pool);

/// Adds copies of the batch's last row until it has `rows` rows, and counts them in `added_rows`.
void repeat_last_row(Batch& batch, int64_t rows, const BufferPool& pool);

}  // namespace headrace::inline core
