#pragma once

#include <cstdint>
#include <memory>

#include "shuffle/row_provider.h"

namespace headrace::shuffle {

// The strategy for the shuffles that read each lane from start to end: "window", "blocks" and
// "none".

std::unique_ptr<RowProviderFactory> stream_provider_factory(dataset::ScanPipeline pipeline,
                                                            const order::Schedule& schedule,
                                                            const OrderSpec& order,
                                                            const dataset::Resources& resources,
                                                            dataset::StageMetrics& metrics);

}  // namespace headrace::shuffle
