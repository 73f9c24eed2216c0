#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/ipc/socket_messages.h"
#include "headrace/stage.h"
#include "order/schedule.h"
#include "shuffle/external/bucket_file.h"

// What a loader and the hosts of a distributed shuffle say to each other.
namespace headrace {

/// All that a host's scatter depends on. It is sent only to a host that does not know its key.
struct ShuffleBrief {
  std::string dataset;
  bool skip_bad_rows = false;
  uint64_t seed = 0;
  int64_t bucket_rows = 1;
  std::optional<std::string> scratch;
};

struct HostRequest {
  std::string key;
  std::optional<ShuffleBrief> brief;
  std::vector<std::string> agents;
  std::vector<int64_t> ranks;
  Schedule schedule;
  int threads = 1;  ///< For each of a host's ranks.
  int64_t extent_bytes = 0;

  int64_t current_epoch = 0;  ///< This rank needs none before it.
  int64_t epochs_ahead = 0;   ///< So many after it may be scattered early.

  /// The piece that is wanted, if any. No rank will want an earlier bucket than `first_bucket`.
  int64_t epoch = 0;
  int64_t first_bucket = 0;
  std::optional<int64_t> bucket;
};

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

void fields(auto& each, ShuffleBrief& it) {
  each(it.dataset, it.skip_bad_rows, it.seed, it.bucket_rows, it.scratch);
}
void fields(auto& each, Schedule& it) {
  each(it.rows, it.global_batch_size, it.lanes, it.drop_last, it.rank, it.world_size);
}
void fields(auto& each, HostRequest& it) {
  each(it.key, it.brief, it.agents, it.ranks, it.schedule, it.threads, it.extent_bytes);
  each(it.current_epoch, it.epochs_ahead, it.epoch, it.first_bucket, it.bucket);
}
void fields(auto& each, StageEvent& it) {
  each(it.stage, it.epoch, it.seconds);
}
void fields(auto& each, HostReply& it) {
  each(it.progress, it.status, it.failure, it.events, it.rows_read, it.scratch_bytes);
}

}  // namespace headrace
