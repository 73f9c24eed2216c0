#pragma once

#include <cstdint>
#include <memory>

#include "shuffle/row_provider.h"

namespace headrace {

// The orders that read each lane from start to end: "window", "blocks" and "none".

/// The least memory in which a rank can stream.
int64_t min_stream_bytes(const ScanPipeline& pipeline, const Schedule& schedule, const OrderSpec& order);

std::unique_ptr<RowProviderFactory> stream_provider_factory(ScanPipeline pipeline, const Schedule& schedule,
                                          const OrderSpec& order, const Resources& resources,
                                          StageMetrics& metrics);

}  // namespace headrace
