#include <algorithm>
#include <utility>

#include "train/worker/snapshot_manager.h"

// Keeps a copy of each shard in a neighbour's memory. A rank gives up its last snapshot and the
// copies that go with it only once every copy of the next one has arrived. So if any one rank is
// lost, the others make one of the two whole.
//
// Copies are sent at the commit, though the snapshot is taken only when the step's loop body has
// ended. If no rank has touched its shard in between, those copies serve the snapshot.
namespace headrace::train {
namespace {

/// How a rank's snapshot compares with the copy that it has sent last. The group goes by the
/// lowest.
enum ShardVote : uint8_t { kNoSnapshot, kChanged, kRewritten, kUntouched };

template <typename Buffers>
std::vector<BufferInfo> own_infos_of(const Buffers& buffers) {
  std::vector<BufferInfo> infos = infos_of(buffers);
  std::erase_if(infos, [](const BufferInfo& info) { return !is_shards_own(info); });
  return infos;
}

}  // namespace

void SnapshotManager::copy_commit(StateVersion version) {
  undigested_ = false;
  trainable_.snapshot();
  const std::vector<StateBuffer> buffers = trainable_.save_state();
  shards_->send_copy(version, buffers, /*replace=*/true);
  sent_ = {version, own_infos_of(buffers), trainable_.count_edits()};
  // Others may get past these barriers, and finish the step, while this rank does not.
  shallow_ = Shallow{Snapshot::copy(version, shards_->place(), nullptr), /*confirmed=*/true};
  shards_->barrier();
  shards_->await_peers();
  shallow_.reset();
}

void SnapshotManager::secure_shallow() {
  using Edits = WorkerState::Edits;
  std::vector<StateBuffer> buffers;
  const std::optional<int64_t> edits = sent_ ? std::exchange(sent_->edits, {}) : std::nullopt;
  ShardVote own = kNoSnapshot;
  if (shallow_) {
    buffers = trainable_.save_state();
    own = !sent_ || own_infos_of(buffers) != sent_->buffers ? kChanged : kRewritten;
    if (own == kRewritten && edits == trainable_.count_edits()) own = kUntouched;
    // A rank that is lost from here on cannot say whether it has touched its shard. It runs the
    // same code as this one, which has left the shards alone after every step so far.
    const bool trusted = own == kUntouched && worker_.edits_after_commit == Edits::kNone;
    shallow_->snapshot.copies = trusted ? sent_->version : shallow_->snapshot.state.version;
  }
  const int64_t vote = shards_->lowest(own);
  if (vote == kNoSnapshot) return drop_shallow();
  if (edits) {
    worker_.edits_after_commit =
        std::max(worker_.edits_after_commit, vote == kUntouched ? Edits::kNone : Edits::kSeen);
  }
  Snapshot& snapshot = shallow_->snapshot;
  if (vote == kChanged) sent_ = {snapshot.state.version, own_infos_of(buffers)};
  snapshot.copies = sent_->version;
  if (vote == kChanged) shards_->send_copy(sent_->version, buffers, /*replace=*/true);
  shards_->barrier();
  copy_to_last_snapshot(snapshot, buffers);
}

}  // namespace headrace::train
