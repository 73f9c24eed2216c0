#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/thread/serial_executor.h"
#include "headrace/adapter/worker.h"
#include "headrace/error.h"
#include "headrace/fields.h"
#include "train/collective/shared_memory_group.h"
#include "train/worker/driver_client.h"

namespace headrace::train {

/// Why ranks meet. They must all give the same reason, or `kFollow`.
enum class CollectiveKind : uint8_t {
  kStart,
  kAttach,
  kSyncAhead,  ///< Tells followers to join the `kSync` that comes next.
  kSync,
  kGather,
  kReport,
  kFiles,
  kBuffers,
  kRelease,
  kPause,
  kReturn,
  kFollow,  ///< This rank has no rows in the step, and goes along with what rank 0 does.
};

/// What one rank brings to a meeting.
struct GatherPayload {
  CollectiveKind occasion = CollectiveKind::kFollow;
  std::string body;
  int64_t rows = 0;
  Logged logged;
  bool pause = false;
};
HEADRACE_FIELDS(GatherPayload, occasion, body, rows, logged, pause)

/// One generation's ranks, as one of them sees the others. Every wait may throw Regroup.
class Communicator {
 public:
  /// They meet through `across`, if there is one. Else this waits for rank 0's memory.
  Communicator(DriverClient& link, const message::Enter& enter, AllGather across);

  /// All ranks' contributions. Throws StateError if they have come for different reasons.
  std::vector<GatherPayload> meet(GatherPayload own);

  /// Gives the other ranks rank 0's bytes, and rank 0 nothing. For use right after a meeting.
  std::string broadcast(std::string_view bytes);

  /// Whether some rank had been asked to pause by the last meeting. All ranks agree on it.
  [[nodiscard]] bool pausing() const { return pausing_; }

  template <typename T>
  void start_sum(std::span<T> values) {
    if (!group_) throw StateError("ranks on several machines sum through their framework");
    sums_.add([this, values] { group_->all_reduce(values); });
  }
  void finish_sums();

 private:
  DriverClient& link_;
  int64_t generation_;
  int64_t rank_;
  std::optional<SharedMemoryGroup> group_;
  AllGather all_gather_;
  bool pausing_ = false;
  SerialExecutor sums_{"hr-reduce"};
};

}  // namespace headrace::train
