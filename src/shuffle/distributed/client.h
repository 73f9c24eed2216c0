#pragma once

#include <memory>

#include "shuffle/external/bucket_file.h"
#include "shuffle/external/external_shuffle.h"
#include "shuffle/stream/segment_queue.h"

namespace headrace::shuffle {

/// A rank's side of a distributed shuffle: it fetches its rows of each bucket from all hosts, by
/// way of its own agent, and places them.
std::unique_ptr<RowProviderFactory> cluster_scatter_provider_factory(
    dataset::ScanPipeline pipeline, const SegmentOptions& staging, const BucketLayout& layout,
    const ScatterOptions& options, dataset::StageMetrics& metrics);

}  // namespace headrace::shuffle
