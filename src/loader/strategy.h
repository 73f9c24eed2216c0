#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "dataset/plan.h"
#include "headrace/loader_options.h"
#include "loader/candidates.h"
#include "loader/picked/picked_order.h"
#include "loader/prefetcher.h"

namespace headrace::loader {

/// How one loader gets its rows and makes its batches.
struct Strategy {
  StrategyKind kind;
  std::unique_ptr<shuffle::RowProviderFactory> factory;
  int64_t budget_bytes = 0;
  int64_t stored_bytes;  ///< Of mapped row stores.
  BatchSpec batches;
  Prefetcher::Settings prefetch;
};

/// Sets up the first of `list_candidates` that fits the budget, and builds the row stores that it
/// needs. Throws BudgetError before any work if nothing fits.
Strategy choose_strategy(const Plan& plan, const LoaderOptions& options, const OrderSpec& order,
                         const PickedOrder& picked, const order::Schedule& schedule,
                         std::optional<int64_t> thread_share, dataset::StageMetrics& metrics);

}  // namespace headrace::loader
