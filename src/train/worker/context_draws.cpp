#include <algorithm>

#include "core/random.h"
#include "train/worker/context_state.h"

// Reseeds the generators at the places from which a later attempt may go on.
namespace headrace {
namespace {

/// These keep the seeds of different kinds of places apart.
enum DrawsPlace : uint8_t { kEpochDraws = 1, kTrainedDraws };

uint64_t key_of(const std::string& name) {
  uint64_t key = 0;
  for (const char letter : name) key = make_key(key, static_cast<unsigned char>(letter));
  return key;
}

}  // namespace

/// This is for the code at the top of an epoch, and after the last.
void Context::State::reseed_for_scope() {
  if (!seeds_) return;
  seeds_->leave_scope();
  if (loops_.replaying() && run_.arrival.by_hand) {
    reseed(run_.version.steps);
  } else {
    reseed(make_key(kEpochDraws, loops_.scope(), epoch()), 0);
  }
  seeds_->watch_for_own_seeds(/*for_good=*/false);
}

void Context::State::reseed_for_batch(const OpenPass& pass) {
  const Cursor& at = pass.tracked.before;
  const auto at_same_place = [&](const OpenPass& other) {
    const Cursor& theirs = other.tracked.before;
    return other.id != pass.id && other.fresh && theirs.epoch == at.epoch &&
           theirs.position == at.position && theirs.rows == at.rows;
  };
  if (std::ranges::none_of(passes_, at_same_place)) return reseed(at.epoch, at.position, at.rows);
  reseed(at.epoch, at.position, at.rows, key_of(pass.tracked.loader));
}

void Context::State::reseed_after(const OpenPass& pass) {
  if (trainable_ == nullptr) return;
  const train::LoopTracker::Pass& tracked = pass.tracked;
  if (!tracked.trained && tracked.kind != train::LoopTracker::Pass::Kind::kSkipped) {
    // A validation leaves no trace in the draws, so it does not matter which ranks run it.
    const auto drew_since = [&](const OpenPass& other) {
      return other.id != pass.id && other.last_batch_at > pass.id &&
             (other.loop != pass.loop || other.by_hand());
    };
    if (!pass.generators.empty() && pass.began_at_step == run_.version.steps &&
        std::ranges::none_of(passes_, drew_since)) {
      trainable_->load_generators(pass.generators);
    }
    return;
  }
  const auto trained_too = [&](const OpenPass& other) {
    return other.id != pass.id && other.tracked.trained;
  };
  if (std::ranges::none_of(passes_, trained_too) && phase_ != train::StepPhase::kCommitted &&
      !(loops_.replaying() && run_.arrival.by_hand)) {
    reseed(make_key(kTrainedDraws, loops_.scope(), epoch(), key_of(tracked.loader), tracked.number),
           0);
  } else if (phase_ == train::StepPhase::kCommitted || loops_.replaying()) {
    reseed(run_.version.steps);
  }
}

}  // namespace headrace
