#pragma once

#include <cstdint>
#include <memory>

#include "shuffle/row_provider.h"

namespace headrace::shuffle {

// Random access over a network. Each row is its own request, and hundreds are in flight at a time,
// well before the threads that decode the rows need them.

int64_t min_read_ahead_bytes(const dataset::ScanPipeline& pipeline,
                             const order::Schedule& schedule);

std::unique_ptr<RowProviderFactory> read_ahead_provider_factory(dataset::ScanPipeline pipeline,
                                                                const order::Schedule& schedule,
                                                                const dataset::Resources& resources,
                                                                dataset::StageMetrics& metrics);

}  // namespace headrace::shuffle
