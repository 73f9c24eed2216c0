#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/ipc/socket_messages.h"
#include "headrace/fields.h"
#include "headrace/stage.h"
#include "order/schedule.h"
#include "shuffle/external/bucket_file.h"

// What a loader and the hosts of a distributed shuffle say to each other.
namespace headrace::shuffle {

/// All that a host's scatter depends on. It is sent only to a host that does not know its key.
struct ShuffleSpec {
  std::string dataset;
  bool skip_bad_rows = false;
  uint64_t seed = 0;
  int64_t bucket_rows = 1;
  std::optional<std::string> scratch;
};
HEADRACE_FIELDS(ShuffleSpec, dataset, skip_bad_rows, seed, bucket_rows, scratch)

struct HostRequest {
  std::string key;
  std::optional<ShuffleSpec> brief;
  std::vector<std::string> agents;
  std::vector<int64_t> ranks;
  order::Schedule schedule;
  int threads = 1;  ///< For each of a host's ranks.
  int64_t extent_bytes = 0;

  int64_t current_epoch = 0;  ///< This rank needs none before it.
  int64_t epochs_ahead = 0;   ///< So many after it may be scattered early.

  /// The piece that is wanted, if any. No rank will want an earlier bucket than `first_bucket`.
  int64_t epoch = 0;
  int64_t first_bucket = 0;
  std::optional<int64_t> bucket;
};
HEADRACE_FIELDS(HostRequest, key, brief, agents, ranks, schedule, threads, extent_bytes,
                current_epoch, epochs_ahead, epoch, first_bucket, bucket)

/// Its body is entries of a uint32 slot among the rank's rows of the bucket, then a record. A row
/// can come from two hosts, once the hosts have changed.
struct HostReply {
  enum class Progress : uint8_t { kDone, kBusy, kNeedsBrief };
  Progress progress = Progress::kDone;
  MessageStatus status = MessageStatus::kDone;
  std::string failure;

  // The host's work since its last reply to any rank.
  std::vector<StageEvent> events;
  int64_t rows_read = 0;
  int64_t scratch_bytes = 0;  ///< Now.
};
HEADRACE_FIELDS(HostReply, progress, status, failure, events, rows_read, scratch_bytes)

}  // namespace headrace::shuffle
