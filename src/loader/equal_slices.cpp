#include "loader/equal_slices.h"

#include <memory>
#include <utility>

#include "core/arithmetic.h"
#include "core/column/padding.h"
#include "headrace/dataset.h"

namespace headrace::loader {

void even_out(Batch& batch, const Plan& plan, int64_t slices) {
  const int64_t rows = divide_up(batch.global_rows, slices);
  if (batch.rows == rows) return;
  const BufferPool pool(0);
  if (batch.rows == 0) {
    Batch first = Dataset(std::make_shared<const Plan>(plan)).head(1).front();
    pad_to_longest(first, pool);
    first.global_rows = batch.global_rows;
    first.step = batch.step;
    first.added_rows = 1;
    batch = std::move(first);
  }
  repeat_last_row(batch, rows, pool);
}

}  // namespace headrace::loader
