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

// The messages between a loader and the hosts of a distributed shuffle.
namespace headrace::shuffle {

/// Everything that a host's scatter depends on. It is sent only to a host that does not know the
/// request's key yet.
struct ShuffleSpec {
  std::string dataset;
  bool skip_bad_rows = false;
  uint64_t seed = 0;
  int64_t bucket_rows = 1;
  std::optional<std::string> scratch;
  int64_t reader_bytes = 0;  ///< What the rank's budget has for each reader.
};
HEADRACE_FIELDS(ShuffleSpec, dataset, skip_bad_rows, seed, bucket_rows, scratch, reader_bytes)

struct HostRequest {
  std::string key;
  std::optional<ShuffleSpec> spec;
  std::vector<std::string> agents;
  std::vector<int64_t> ranks;
  order::Schedule schedule;
  int threads = 1;  ///< The threads to use for each of a host's ranks.
  int64_t extent_bytes = 0;

  int64_t current_epoch = 0;  ///< This rank needs no earlier epoch.
  int64_t epochs_ahead = 0;   ///< This many later epochs may be scattered early.

  /// If `bucket` is set, the rank wants its partition of that bucket of `epoch`. No rank will want
  /// a bucket before `first_bucket`.
  int64_t epoch = 0;
  int64_t first_bucket = 0;
  std::optional<int64_t> bucket;
};
HEADRACE_FIELDS(HostRequest, key, spec, agents, ranks, schedule, threads, extent_bytes,
                current_epoch, epochs_ahead, epoch, first_bucket, bucket)

/// The head of a host's reply. The body that follows is the rank's partition: for each row, a
/// uint32 slot among the rank's rows of the bucket, and then the record. After the hosts have
/// changed, the same row can come from two of them.
struct HostReply {
  enum class Progress : uint8_t { kDone, kBusy, kNeedsSpec };
  Progress progress = Progress::kDone;
  MessageStatus status = MessageStatus::kDone;
  std::string failure;

  // These two report the host's work since its last reply to any rank.
  std::vector<StageEvent> events;
  int64_t rows_read = 0;
  int64_t scratch_bytes = 0;  ///< The scratch space that the host uses now.
};
HEADRACE_FIELDS(HostReply, progress, status, failure, events, rows_read, scratch_bytes)

}  // namespace headrace::shuffle
