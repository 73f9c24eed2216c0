#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "dataset/plan.h"
#include "dataset/store/scan_pipeline.h"

namespace headrace::dataset {

/// Why a row of a tile is bad. It is empty for a good row.
using ReasonOf = std::function<std::string_view(int64_t row)>;

struct ColumnScanOptions {
  std::string title;      ///< Of the progress bar.
  bool in_order = false;  ///< Visits the rows on one thread, from the first to the last.

  /// Builds and reads the plan's caches. A row is then bad if any of its cached columns is.
  bool through_stores = false;
};

/// Computes one column for all rows of a plan, as in epoch 0 of seed 0. `visit` is called on
/// several threads, and the column is the first of its tile.
void scan_column(const Plan& plan, const NodePtr& column, const ColumnScanOptions& options,
                 const std::function<void(const Tile&, const ReasonOf&)>& visit);

}  // namespace headrace::dataset
