#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/random.h"
#include "headrace/context.h"
#include "order/schedule.h"

namespace headrace::train::simulation {

/// Throws std::logic_error if an invariant is not kept.
void require(bool kept, std::string_view otherwise);

/// The choices that make one training function.
struct Shape {
  enum class Loop : uint8_t { kEpochs, kWhileSteps, kBatches };
  enum class Place : uint8_t { kNowhere, kBeforeStep, kAfterStep };

  /// `scale` multiplies the rows and the batch size.
  static Shape draw(Random& random, int64_t scale);

  [[nodiscard]] int64_t steps() const;
  [[nodiscard]] std::string describe() const;

  /// Whether every failure outside an update should leave the last committed step with a survivor.
  [[nodiscard]] bool plain() const;

  bool attaches = true;
  Loop loop = Loop::kEpochs;
  int64_t epochs = 3;
  order::Schedule train;
  order::Schedule test;
  int64_t accumulation = 1;  ///< The batches in a step.
  Place log = Place::kNowhere;
  Place validation = Place::kNowhere;  ///< Every few steps, besides the one after each pass.
  bool validation_saves = false;
  bool own_collective = false;  ///< Whether each pass is followed by one.
  bool sharded = false;
  bool edits_after_step = false;  ///< Whether the shards change once more after each commit.
};

/// What a training function does that takes time, and that Headrace does not see. Any of these may
/// throw.
class Machine {
 public:
  virtual ~Machine() = default;
  virtual void compute() = 0;

  /// The weights no longer match the last snapshot during this.
  virtual void update() = 0;
  virtual std::vector<std::string> own_all_gather(std::string_view bytes) = 0;

  /// Tells the machine how many steps the attached state has now.
  virtual void note_steps(int64_t steps) = 0;
  [[nodiscard]] virtual std::string scratch_folder() const = 0;
};

/// Trains a model whose weights are a list of the rows that each step had. Returns its state, in
/// the form of a checkpoint's `Checkpoint::kAttachedFile`.
std::string train_toy(Context& context, const Shape& shape, Machine& machine);

/// Returns the state in all the buffers of a sharded checkpoint, in the form of `train_toy`.
std::string state_in_pieces(std::span<const SavedBuffer> buffers);

/// Returns the state that the definition of a step gives.
std::string expected_state(const Shape& shape);

}  // namespace headrace::train::simulation
