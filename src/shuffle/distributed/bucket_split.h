#pragma once

#include <memory>
#include <span>
#include <vector>

#include "order/schedule.h"
#include "shuffle/external/bucket_file.h"

namespace headrace::shuffle {

/// What `files` hold of the bucket at `positions`, as a piece for each rank: see `HostReply`.
/// `expected_bytes` is an estimate of them all.
std::vector<Buffer> split_bucket(std::span<const std::shared_ptr<const BucketFile>> files,
                                 const dataset::RecordLayout& layout, int64_t bucket,
                                 Range positions, order::Schedule schedule, int64_t expected_bytes,
                                 const BufferPool& pool);

}  // namespace headrace::shuffle
