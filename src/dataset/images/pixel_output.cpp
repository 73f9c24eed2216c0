#include "dataset/images/pixel_output.h"

#include <algorithm>
#include <cstring>

#include "core/column/nested_writer.h"
#include "core/fail.h"
#include "core/limits.h"

namespace headrace::dataset {

image::Output start_pixel_row(const Field& field, const Field& array, Column& column, int64_t row,
                              const BufferPool& pool) {
  if (!field.ragged())
    return {column.values.data() + (row * field.row_bytes()), {field.dtype, field.channels_last}};
  if (array.row_bytes() > kMaxRowBytes)
    fail<DataError>("the steps make it {}, which is over 2 GiB", array.type_name());

  // Each row has a buffer of its own, so that none is copied as more are added.
  CellWriter cells(pool);
  if (field.kind == Kind::kNested) {
    // With these four bytes in a cell before it, the numbers of an array are aligned.
    cells.extend(4);
    cells.close_cell();
    NestedWriter(cells).array(array);
  } else if (field.kind == Kind::kImage) {
    const ImageHeader header{static_cast<int32_t>(array.shape[1]),
                             static_cast<int32_t>(array.shape[2])};
    std::memcpy(cells.extend(int64_t{sizeof header} + array.row_bytes()), &header, sizeof header);
  } else {
    cells.extend(array.row_bytes());
  }
  std::byte* const end = cells.extend(0);
  cells.close_cell();
  Column own;
  cells.finish(own);
  column.cells[row] = own.cells.back();
  column.owners.push_back(own.owners.front());
  // The pixels of an image cell are interleaved, because crops of those are read fastest.
  return {end - array.row_bytes(), {array.dtype, field.kind == Kind::kImage}};
}

void clear_pixel_row(const Field& field, Column& column, int64_t row) {
  if (field.ragged()) {
    column.cells[row] = {};
  } else {
    std::fill_n(column.values.data() + (row * field.row_bytes()), field.row_bytes(), std::byte{0});
  }
}

}  // namespace headrace::dataset
