#pragma once

#include <memory>

#include "shuffle/external/bucket_file.h"
#include "shuffle/external/external_shuffle.h"
#include "shuffle/stream/segment_queue.h"

namespace headrace::shuffle {

/// A rank's side of a distributed shuffle. It fetches its partition of each bucket from all hosts,
/// through its own node's agent, and puts the rows in order.
std::unique_ptr<RowProviderFactory> cluster_scatter_provider_factory(
    dataset::ScanPipeline pipeline, const SegmentOptions& segment_options,
    const BucketLayout& layout, const ScatterOptions& options, dataset::StageMetrics& metrics);

}  // namespace headrace::shuffle
