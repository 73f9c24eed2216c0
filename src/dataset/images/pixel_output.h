#pragma once

#include <cstdint>

#include "core/memory/buffer_pool.h"
#include "headrace/batch.h"
#include "image/kernel/format.h"

namespace headrace::dataset {

/// Returns the memory for one image or mask in a column of `field`, without a normalisation.
/// `array` has that row's dtype and shape. A ragged column must have a cell for each row already.
image::Output start_pixel_row(const Field& field, const Field& array, Column& column, int64_t row,
                              const BufferPool& pool);

/// Leaves a bad row zero or empty.
void clear_pixel_row(const Field& field, Column& column, int64_t row);

}  // namespace headrace::dataset
