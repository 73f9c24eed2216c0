#pragma once

#include <memory>
#include <span>
#include <vector>

#include "order/schedule.h"
#include "shuffle/external/bucket_file.h"

namespace headrace::shuffle {

/// Reads the bucket that covers `positions` from `files`, and splits it into one partition for each
/// rank. The ranks of a slice share one buffer. `HostReply` describes a partition's format.
/// `expected_bytes` is an estimate of the buffers' total size.
std::vector<Buffer> split_bucket(std::span<const std::shared_ptr<const BucketFile>> files,
                                 const dataset::RecordLayout& layout, int64_t bucket,
                                 Range positions, order::Schedule schedule, int64_t expected_bytes,
                                 const BufferPool& pool);

}  // namespace headrace::shuffle
