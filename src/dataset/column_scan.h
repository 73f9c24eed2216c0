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

/// Computes one column for all rows of a plan, as in epoch 0 of seed 0, with a progress bar.
/// `visit` is called on several threads, unless `in_order` is set. The column is the first of its
/// tile.
void scan_column(const Plan& plan, const NodePtr& column, const std::string& title, bool in_order,
                 const std::function<void(const Tile&, const ReasonOf&)>& visit);

}  // namespace headrace::dataset
