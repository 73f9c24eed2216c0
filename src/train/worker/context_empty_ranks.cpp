#include <utility>

#include "core/fail.h"
#include "core/ipc/wire.h"
#include "headrace/fields.h"
#include "train/worker/context_state.h"

// A rank without rows in a step cannot run the loop body: a mean over nothing is NaN, and many
// models fail on an empty batch. So it joins the other ranks' collectives with zero gradients, as
// under `torch.distributed.algorithms.Join`, until rank 0 leaves the loop body. Then it copies rank
// 0's state, which the loop body may have changed in any way.

namespace headrace {
namespace {

struct JoinEnd {
  int64_t active_before = 0;  ///< The join ends for the ranks below this one.
  bool trained = false;
  bool left = false;
  bool uncommitted = false;
  bool discarded = false;
  bool buffers_diverged = false;
  train::RunState run;
  /// Set if a broadcast of the attached state follows.
  std::optional<train::RunState> snapshot_state;
};
HEADRACE_FIELDS(JoinEnd, active_before, trained, left, uncommitted, discarded, buffers_diverged,
                run, snapshot_state)

}  // namespace

void Context::State::end_join(OpenPass& pass) {
  if (!pass.active_before) return;
  end_join(*std::exchange(pass.active_before, std::nullopt), pass.tracked.trained, /*left=*/false);
}

void Context::State::end_join(int64_t active_before, bool trained, bool left) {
  JoinEnd end{active_before, trained, left, uncommitted_, discarded_, buffers_diverged_, run_};
  const bool with_weights = updated_during_join_;
  if (with_weights && enter.rank == 0) {
    snapshots_->materialize();
    end.snapshot_state = worker.last_snapshot->state;
    if (end.snapshot_state->version.steps != run_.version.steps) {
      fail<StateError>(
          "ranks without rows cannot join a loop body that leaves gradients after its "
          "step; pass drop_last=True to the loader");
    }
  }
  // This all-gather carries no logged values, which would change the run state after it was
  // encoded.
  communicator().all_gather(
      {train::CollectiveKind::kEndJoin, enter.rank == 0 ? wire::encode(end) : ""});
  if (with_weights)
    communicator().broadcast(enter.rank == 0 ? *worker.last_snapshot->attached
                                             : std::string_view());
  active_ = active_before;
  if (active_ == enter.world_size) updated_during_join_ = false;
}

bool Context::State::join_without_rows(OpenPass& pass) {
  const auto discard = [this] {
    trainable_->clear_gradients();
    note_discard();
  };
  while (true) {
    const train::GatherPayload leader =
        std::move(communicator().all_gather({train::CollectiveKind::kJoin})[0]);
    if (leader.kind == train::CollectiveKind::kSyncAhead) {
      if (wire::decode<bool>(leader.body)) discard();
      reduce_gradients(std::nullopt);
      trainable_->clear_gradients();
    }
    if (leader.kind != train::CollectiveKind::kEndJoin) continue;
    auto end = wire::decode<JoinEnd>(leader.body);
    std::string bytes = end.snapshot_state ? communicator().broadcast({}) : std::string();
    if (enter.rank >= end.active_before) continue;
    if (end.snapshot_state) {
      snapshots_->drop_shallow();
      worker.last_snapshot = {*end.snapshot_state, local_logs_,
                              std::make_shared<const std::string>(std::move(bytes))};
      trainable_->load(*worker.last_snapshot->attached);
      snapshot_due_ = after_step_ = pass.fresh = false;
      updated_during_join_ = end.active_before < enter.world_size;
    }
    if (end.discarded) discard();
    if (end.trained) loops_.note_training(pass.tracked);
    run_ = std::move(end.run);
    uncommitted_ = end.uncommitted;
    buffers_diverged_ = end.buffers_diverged;
    active_ = end.active_before;
    pass.active_before.reset();
    publish_progress(end.snapshot_state.has_value());
    return end.left;
  }
}

}  // namespace headrace
