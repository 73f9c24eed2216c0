#include "train/worker/step_machine.h"

#include "core/fail.h"

namespace headrace::train {
namespace {

StepPhase after_update_began(StepEvent event) {
  switch (event) {
    case StepEvent::kGradient:  // One step may hold several updates, as a GAN's does.
    case StepEvent::kSync:
    case StepEvent::kBodyEnd:
    case StepEvent::kStepRefused:
      return StepPhase::kUpdating;
    case StepEvent::kCommit:
      return StepPhase::kCommitted;
    case StepEvent::kNextBatch:
      fail<StateError>("a batch was asked for between sync_gradients and commit");
    case StepEvent::kNextEpoch:
      fail<StateError>("an epoch ended between sync_gradients and commit");
    case StepEvent::kReturn:
      fail<StateError>("the function returned between sync_gradients and commit");
    case StepEvent::kSnapshot:
      break;
  }
  fail<StateError>("a snapshot was taken in the middle of an update");
}

}  // namespace

StepPhase after(StepPhase phase, StepEvent event) {
  if (phase == StepPhase::kUpdating) return after_update_began(event);
  switch (event) {
    case StepEvent::kGradient:
      return StepPhase::kAccumulating;
    case StepEvent::kSync:
      return StepPhase::kUpdating;
    case StepEvent::kCommit:
      fail<StateError>("commit needs sync_gradients before it, and the update between the two");
    case StepEvent::kSnapshot:
      if (in_step(phase)) fail<StateError>("a snapshot was taken with uncommitted gradients");
      return StepPhase::kSaved;
    case StepEvent::kStepRefused:
      return in_step(phase) ? phase : StepPhase::kUnsaved;
    case StepEvent::kBodyEnd:
    case StepEvent::kNextBatch:
    case StepEvent::kNextEpoch:
    case StepEvent::kReturn:
      break;
  }
  return phase == StepPhase::kCommitted ? StepPhase::kUnsaved : phase;
}

}  // namespace headrace::train
