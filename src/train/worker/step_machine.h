#pragma once

#include <cstdint>

namespace headrace::train {

/// Where the training function is between one snapshot and the next. All ranks with rows go through
/// the same phases.
enum class StepPhase : uint8_t {
  kSaved,         ///< The latest snapshot holds every committed step.
  kAccumulating,  ///< Batches have made gradients that are not committed.
  kUpdating,      ///< Between `sync_gradients` and `commit`. The weights may be half updated.
  kCommitted,     ///< The rest of a committed step's loop body is running.
  kUnsaved,       ///< That loop body has ended at a place from which the run cannot resume.
};

enum class StepEvent : uint8_t {
  kGradient,  ///< A batch of a managed loader has made a gradient.
  kSync,
  kCommit,
  kBodyEnd,  ///< The function has asked for more work, or has left a training loop.
  kSnapshot,
  kStepRefused,  ///< It has left the loop instead of training on the batch that followed a
                 ///< snapshot.
  kNextBatch,    ///< It has asked a training pass for a batch.
  kNextEpoch,
  kReturn,
};

/// Returns the phase after `event`. Throws StateError if the event is not allowed in `phase`.
StepPhase after(StepPhase phase, StepEvent event);

/// Whether a step is under way, so that no snapshot can be taken.
constexpr bool in_step(StepPhase phase) {
  return phase == StepPhase::kAccumulating || phase == StepPhase::kUpdating;
}

/// The life of one call of the training function.
enum class AttemptPhase : uint8_t {
  kRunning,
  kPeersReturned,  ///< They did so while this rank had no rows. It unwinds, and then returns too.
  kUnwinding,      ///< `Regroup` has been thrown, and every further call throws it again.
  kEnded,
};

}  // namespace headrace::train
