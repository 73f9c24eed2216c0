#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/ipc/wire.h"
#include "headrace/fields.h"
#include "train/worker/context_state.h"
#include "train/worker/state_transfer.h"

// A rank without rows in a step cannot run the loop body: a mean over nothing is NaN, and many
// models fail on an empty batch. So it joins the other ranks' collectives with zero gradients, as
// under `torch.distributed.algorithms.Join`, until rank 0 leaves the loop body. Then it copies rank
// 0's state, which the loop body may have changed in any way.
//
// If the step also draws on another loader, every rank runs the loop body, some with an empty
// batch. They would otherwise miss their rows of that loader. The same goes for a sharded model,
// whose forward pass and update need every rank.

namespace headrace {
namespace {

struct JoinEnd {
  int64_t active_before = 0;  ///< The join ends for the ranks below this one.
  uint8_t outcome = 0;
  bool trained = false;
  bool discarded = false;
  bool checkpoint_asked = false;
  uint8_t wishes = 0;
  train::StepPhase phase = train::StepPhase::kSaved;
  train::RunState run;
  bool with_attached = false;  ///< Whether a broadcast of the attached state follows.
  std::optional<train::RunState> snapshot_state;  ///< Set if that is also a snapshot's.
};
HEADRACE_FIELDS(JoinEnd, active_before, outcome, trained, discarded, checkpoint_asked, wishes,
                phase, run, with_attached, snapshot_state)

}  // namespace

bool Context::State::batch_is_empty() {
  const OpenPass* const latest = current();
  return std::ranges::any_of(passes_, [&](const OpenPass& pass) {
    return (&pass == latest || pass.fresh) && pass.rows == 0;
  });
}

bool Context::State::begin_join(OpenPass& pass, const OpenPass* previous) {
  if (trainable_ == nullptr || !joins_steps_ || pass.global_rows >= pass.world_size) return false;
  const bool alternates = previous != nullptr && previous != &pass && pass.tracked.batches > 1;
  const auto same_step = [&](const OpenPass& other) {
    return other.id != pass.id && other.fresh && (pass.by_hand() || other.loop == pass.loop);
  };
  // After a recovery, such a loader has no pass until it is first asked.
  const auto trained_by_hand = [&](const auto& entry) {
    return entry.second.by_hand && entry.first != pass.tracked.loader &&
           !run_.loaders.at(pass.tracked.loader).trained.empty();
  };
  if (pass.loop == kByCount || alternates || std::ranges::any_of(passes_, same_step) ||
      std::ranges::any_of(run_.loaders, trained_by_hand)) {
    return false;
  }
  const int64_t active_before = std::exchange(active_, pass.global_rows);
  if (enter.rank >= active_) return true;
  joins_.push_back({pass.id, active_before, pass.by_hand()});
  return false;
}

void Context::State::call_off_join(int64_t loop, int64_t pass) {
  if (joins_.empty() || !joins_.back().silent || joins_.back().pass == pass) return;
  if (!is_by_hand(loop) && loop != open_pass(joins_.back().pass).loop) return;
  end_last_join(JoinOutcome::kRunTheBody, /*trained=*/false);
}

train::SharedState Context::State::attached_for_join() {
  snapshots_->materialize();
  const std::optional<train::Snapshot>& last = worker.last_snapshot;
  if (last && last->state.version == run_.version) return last->attached;
  snapshots_->drop_shallow();
  trainable_->snapshot();
  return worker.copy_beside(trainable_->save_state(), /*if_it_fits=*/false);
}

/// The code after a break runs on all ranks, so they must get the state from before it.
void Context::State::leave_join(const OpenPass& pass) {
  const auto join = std::ranges::find(joins_, pass.id, &Join::pass);
  if (join == joins_.end()) return;
  join->left = pass.tracked.trained;
  if (join->updated && !join->by_hand && enter.rank == 0) join->attached = attached_for_join();
}

/// A rank that waits in a call of `next` cannot follow the others out of their loop. So it gets its
/// empty batch if it has missed nothing yet, and otherwise sits out the rest of the function.
void Context::State::end_left_joins(JoinOutcome outcome) {
  while (!joins_.empty()) {
    const Join& join = joins_.back();
    if (outcome == JoinOutcome::kReturned || (join.left && !join.by_hand)) {
      end_last_join(outcome, join.left.value_or(false));
    } else if (join.left && join.silent) {
      end_last_join(JoinOutcome::kRunTheBody, /*trained=*/false);
    } else {
      return;
    }
  }
}

void Context::State::end_join(const OpenPass& pass) {
  if (joins_.empty() || joins_.back().pass != pass.id) return;
  end_last_join(JoinOutcome::kNextBatch, pass.tracked.trained);
}

void Context::State::end_last_join(JoinOutcome outcome, bool trained) {
  Join join = std::move(joins_.back());
  joins_.pop_back();
  if (join.updated && train::in_step(phase_)) {
    fail<StateError>(
        "ranks without rows cannot join a loop body that leaves gradients after its "
        "step; pass drop_last=True to the loader");
  }
  JoinEnd end{join.active_before,
              static_cast<uint8_t>(outcome),
              trained,
              discards_ > 0,
              checkpoint_asked_,
              wishes_,
              phase_,
              run_,
              join.updated};
  if (join.updated && enter.rank == 0) {
    if (!join.attached) join.attached = attached_for_join();
    if (worker.last_snapshot && join.attached == worker.last_snapshot->attached) {
      end.snapshot_state = worker.last_snapshot->state;
    }
  }
  // This all-gather carries no logged values, which would change the run state after it was
  // encoded.
  communicator().all_gather(
      {train::CollectiveKind::kEndJoin, enter.rank == 0 ? wire::encode(end) : ""});
  if (join.updated && enter.rank == 0) train::send_state(communicator(), *join.attached);
  if (join.updated && enter.rank != 0) train::skip_state(communicator());
  active_ = join.active_before;
  for (Join& outer : joins_) outer.silent = false;
}

/// Takes part in the leader's step with a weight of zero.
void Context::State::join_step(bool discarded) {
  if (discarded) {
    trainable_->clear_gradients();
    note_discard();
  }
  reduce_gradients();
  trainable_->clear_gradients();
}

Context::State::JoinOutcome Context::State::join_without_rows(OpenPass& pass) {
  JoinEnd end;
  train::SharedState attached;
  for (end.active_before = 0; enter.rank >= end.active_before;) {
    const train::GatherPayload leader =
        std::move(communicator().all_gather({train::CollectiveKind::kJoin})[0]);
    if (leader.kind == train::CollectiveKind::kSyncAhead)
      join_step(wire::decode<bool>(leader.body));
    if (leader.kind != train::CollectiveKind::kEndJoin) continue;
    end = wire::decode<JoinEnd>(leader.body);
    if (!end.with_attached) continue;
    if (enter.rank >= end.active_before) {
      train::skip_state(communicator());
    } else {
      attached = train::receive_state(communicator(), worker, end.snapshot_state.has_value());
    }
  }
  active_ = end.active_before;
  for (Join& outer : joins_) {
    outer.silent = false;
    outer.updated |= end.with_attached;
  }
  const auto outcome = static_cast<JoinOutcome>(end.outcome);
  if (outcome == JoinOutcome::kRunTheBody) return outcome;
  if (end.with_attached) {
    snapshots_->drop_shallow();
    if (end.snapshot_state) worker.last_snapshot = {*end.snapshot_state, attached};
    trainable_->load_state(attached->buffers);
    for (OpenPass& open : passes_) open.fresh = false;
    proposal_.reset();
    reopened_.reset();
  }
  if (end.discarded) {
    trainable_->clear_gradients();
    note_discard();
  }
  if (end.trained) note_training(pass);
  run_ = std::move(end.run);
  phase_ = end.phase;
  wishes_ = end.wishes;
  checkpoint_asked_ = end.checkpoint_asked;
  publish_progress(end.with_attached);
  return outcome;
}

}  // namespace headrace
