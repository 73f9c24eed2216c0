#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "dataset/plan.h"
#include "headrace/loader_options.h"
#include "loader/prefetcher.h"

namespace headrace::loader {

/// How one loader gets its rows and makes its batches.
struct Strategy {
  std::string name;
  std::unique_ptr<shuffle::RowProviderFactory> factory;
  int64_t stored_bytes;  ///< Of mapped row stores.
  BatchSpec recipe;
  Prefetcher::Settings prefetch;
};

/// Whether a remote source is fetched row by row. Orders that read whole blocks stream them
/// instead, with far fewer requests.
bool reads_ahead(const formats::Manifest& manifest, Shuffle shuffle);

/// Chooses by what the source can do and what the budget allows, never by format, and builds the
/// row stores that this needs. Throws BudgetError before any work if nothing fits.
Strategy choose_strategy(const Plan& plan, const LoaderOptions& options, const OrderSpec& order,
                         const order::Schedule& schedule, std::optional<int64_t> thread_share,
                         dataset::StageMetrics& metrics);

}  // namespace headrace::loader
