#pragma once

#include <functional>
#include <memory>

#include "loader/budget.h"
#include "loader/candidates.h"
#include "loader/picked/picked_order.h"

namespace headrace::loader {

struct PartStrategy {
  StrategyKind kind = StrategyKind::kDirect;
  std::unique_ptr<shuffle::RowProviderFactory> factory;
};

/// Finds or builds the row store of a pipeline, and counts it against the budget.
using OpenStore = std::function<formats::SourcePtr(const dataset::ScanPipeline&)>;

/// Chooses, for each part of a mix, whether its rows are taken from their files, stored, streamed
/// or scattered. Only a source that is a whole part can be read in the last two ways, so rows that
/// are balanced or grouped by length are stored if they cannot be taken.
PartStrategy choose_part_strategy(const Plan& plan, const PickedOrder& order,
                                  const StrategyInput& input, Budget& budget,
                                  const OpenStore& open_store, dataset::StageMetrics& metrics);

}  // namespace headrace::loader
