#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/arithmetic.h"
#include "core/ipc/wire.h"
#include "core/thread/serial_executor.h"
#include "headrace/adapter/worker.h"
#include "headrace/error.h"
#include "headrace/fields.h"
#include "train/collective/shared_memory_group.h"
#include "train/worker/driver_client.h"

namespace headrace::train {

/// The purpose of an all-gather. All ranks must give the same kind as rank 0, or `kJoin`.
enum class CollectiveKind : uint8_t {
  kStart,
  kAttach,
  kSyncAhead,  ///< Tells the ranks without rows to join the `kSync` that comes next.
  kSync,
  kGather,
  kReport,
  kFiles,
  kShare,  ///< Shares logged values and buffers before a snapshot.
  kEndJoin,
  kReturn,
  kTransfer,
  kBarrier,
  kJoin,  ///< This rank has no rows in the step, and goes along with what rank 0 does.
  kShards,
  kModel,  ///< Comes before a collective of a sharded model's forward or backward pass.
};

/// What a rank can ask of its group. A wish holds for all ranks from the next all-gather on.
enum Wish : uint8_t {
  kShareBetweenSteps = 1,  ///< See `RunState::shares_between_steps`.
  kRenewSnapshot = 2,      ///< Materialise the next snapshot.
  kRedoEpochs = 4,         ///< This and the next two stand for the values of `Redo`.
  kRedoLastStep = 8,
  kRedoLastEpoch = 16,
  kCheckpointDue = 32,  ///< The ranks of a sharded state all go by rank 0's clock.
};

/// What one rank contributes to an all-gather.
struct GatherPayload {
  CollectiveKind kind = CollectiveKind::kJoin;
  std::string body;
  int64_t rows = 0;
  double weight = 0;
  Logged logged;
  std::string buffers;  ///< Rank 0's, for all ranks to take.
  bool more_buffers = false;
  uint64_t digest = 0;  ///< Of a snapshot that the ranks have not compared yet.
  uint8_t wishes = 0;
  bool pause = false;
};
HEADRACE_FIELDS(GatherPayload, kind, body, rows, weight, logged, buffers, more_buffers, digest,
                wishes, pause)

/// The framework's collectives, for a group that spans machines.
struct CrossNode {
  AllGather all_gather;
  Broadcast broadcast;
  AllToAll all_to_all;
};

/// Bytes on their way to another rank, or from one. `copy` is called for their parts in order. For
/// the sender it fills them, and for the receiver it takes them.
struct Parcel {
  int64_t peer = 0;
  int64_t size = 0;
  std::function<void(int64_t offset, std::span<std::byte>)> copy;
};

/// One rank's collectives with the other ranks of its generation. Every call that waits may throw
/// Regroup.
class Communicator {
 public:
  /// Uses `cross_node` if it is set. Otherwise it uses shared memory, and waits for rank 0 to
  /// create that.
  Communicator(DriverClient& driver, const message::Enter& enter, CrossNode cross_node);

  /// Returns all ranks' payloads. Throws StateError if their kinds differ, so that mismatched calls
  /// do not hang.
  std::vector<GatherPayload> all_gather(GatherPayload own);

  /// Fills the buffers of the `receivers` with those of rank 0. All ranks call it, and the others
  /// need no `data`. It does not check for mismatched calls, so call it right after `all_gather`.
  void broadcast(const std::vector<int64_t>& receivers, const std::vector<SavedBuffer>& buffers);

  /// Sends parcels to other ranks, and receives theirs, which both list in the same order. All
  /// ranks call it. It needs little memory of its own.
  void exchange(std::span<const Parcel> sends, std::span<const Parcel> receives);

  /// Sends a value to each of some other ranks, and returns those sent to this one, by sender.
  template <typename Value>
  std::map<int64_t, Value> exchange_values(const std::map<int64_t, Value>& values) {
    std::map<int64_t, std::string> sent;
    for (const auto& [peer, value] : values) sent[peer] = wire::encode(value);
    std::map<int64_t, Value> received;
    for (const auto& [peer, it] : exchange_bytes(sent)) received[peer] = wire::decode<Value>(it);
    return received;
  }

  /// Whether some rank had been asked to pause by the time of the last all-gather. All ranks get
  /// the same answer.
  [[nodiscard]] bool pausing() const { return pausing_; }

  template <typename T>
  void start_all_reduce(std::span<T> values) {
    if (!group_) throw StateError("ranks on several machines sum through their framework");
    all_reduces_.add([this, values] { group_->all_reduce(values); });
  }
  void finish_all_reduces();

  /// Runs `collective` on the shared memory of two or more ranks, once they have all come with the
  /// same `description`. Throws StateError if they have not.
  void run_for_model(const std::string& description,
                     const std::function<void(SharedMemoryGroup&)>& collective);

 private:
  using Arrive = std::function<void(int64_t peer, std::span<std::byte>)>;

  struct Round {
    std::vector<int64_t> sent;  ///< The bytes for each rank.
    int64_t sent_bytes = 0;
    std::vector<Range> received;  ///< This rank's part of what each rank sends.
  };
  struct Staging {
    SavedBuffer sent;
    SavedBuffer received;
  };

  // exchange.cpp implements these three.
  std::map<int64_t, std::string> exchange_bytes(const std::map<int64_t, std::string>& messages);
  void send_parcels(std::span<const Parcel> sends, const Arrive& arrive);
  void run_round(const Round& round, Staging& staging,
                 const std::function<void(std::span<std::byte>)>& fill, const Arrive& arrive);

  void broadcast_by_all_gather(const std::vector<SavedBuffer>& buffers, bool receives);

  DriverClient& driver_;
  int64_t generation_;
  int64_t rank_;
  std::optional<SharedMemoryGroup> group_;
  AllGather all_gather_;
  Broadcast broadcast_;
  AllToAll all_to_all_;
  bool pausing_ = false;
  SerialExecutor all_reduces_{"hr-reduce"};
};

}  // namespace headrace::train
