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

/// Whether such a scan costs enough for its result to be kept in the host cache.
bool scan_is_worth_caching(const Plan& plan, const NodePtr& column);

/// Returns the values that occur at least `min_count` times, in order. Nulls and bad rows are left
/// out.
std::vector<Value> distinct_values(const Plan& plan, const NodePtr& column, int64_t min_count);

/// Returns `item_bytes` for each row, from the host cache or by a scan in which `fill` writes those
/// of each tile. `name` stands for what it computes, and `what` says that in words.
Buffer index_of_rows(const Plan& plan, const NodePtr& column, std::string_view what,
                     std::string_view name, int64_t item_bytes,
                     const std::function<void(const Tile&, const ReasonOf&, const Buffer&)>& fill);

}  // namespace headrace::dataset
