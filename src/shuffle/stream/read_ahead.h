#pragma once

#include <cstdint>
#include <memory>

#include "shuffle/row_provider.h"

namespace headrace {

// Random access over a network: rows are fetched one by one, hundreds at a time, well before the
// threads that decode them come for them.

int64_t min_read_ahead_bytes(const ScanPipeline& pipeline, const Schedule& schedule);

std::unique_ptr<RowProviderFactory> read_ahead_provider_factory(ScanPipeline pipeline, const Schedule& schedule,
                                              const Resources& resources, StageMetrics& metrics);

}  // namespace headrace
