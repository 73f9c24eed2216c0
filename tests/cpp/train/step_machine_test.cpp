#include "train/worker/step_machine.h"

#include <gtest/gtest.h>

#include <initializer_list>

#include "headrace/error.h"

namespace headrace::train {
namespace {

using enum StepEvent;

StepPhase phase_after(std::initializer_list<StepEvent> events) {
  StepPhase phase = StepPhase::kSaved;
  for (const StepEvent event : events) phase = after(phase, event);
  return phase;
}

TEST(StepMachine, AStepIsSavedOnlyByASnapshotAfterItsCommit) {
  EXPECT_EQ(phase_after({kGradient, kNextBatch, kGradient}), StepPhase::kAccumulating);
  EXPECT_EQ(phase_after({kGradient, kSync, kGradient, kSync}), StepPhase::kUpdating);
  EXPECT_EQ(phase_after({kGradient, kSync, kCommit}), StepPhase::kCommitted);
  EXPECT_EQ(phase_after({kGradient, kSync, kCommit, kNextBatch}), StepPhase::kUnsaved);
  EXPECT_EQ(phase_after({kGradient, kSync, kCommit, kNextBatch, kSnapshot}), StepPhase::kSaved);
  EXPECT_EQ(phase_after({kSync, kCommit, kSnapshot, kStepRefused}), StepPhase::kUnsaved);
}

TEST(StepMachine, AnUpdateThatIsHalfDoneAllowsNeitherASnapshotNorMoreWork) {
  for (const StepEvent event : {kSnapshot, kNextBatch, kNextEpoch, kReturn}) {
    EXPECT_THROW(phase_after({kGradient, kSync, event}), StateError);
  }
  EXPECT_THROW(phase_after({kGradient, kSnapshot}), StateError);
  EXPECT_THROW(phase_after({kGradient, kCommit}), StateError);
}

}  // namespace
}  // namespace headrace::train
