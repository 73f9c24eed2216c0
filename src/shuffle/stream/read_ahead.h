#pragma once

#include <cstdint>
#include <memory>

#include "shuffle/row_provider.h"

namespace headrace::shuffle {

// Random access over a network: rows are fetched one by one, hundreds at a time, well before the
// threads that decode them come for them.

int64_t min_read_ahead_bytes(const dataset::ScanPipeline& pipeline,
                             const order::Schedule& schedule);

std::unique_ptr<RowProviderFactory> read_ahead_provider_factory(dataset::ScanPipeline pipeline,
                                                                const order::Schedule& schedule,
                                                                const dataset::Resources& resources,
                                                                dataset::StageMetrics& metrics);

}  // namespace headrace::shuffle
