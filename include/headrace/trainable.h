#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace headrace {

/// A framework's models and optimisers, as `Context` needs them. It is called on the training
/// thread only.
class Trainable {
 public:
  virtual ~Trainable() = default;

  /// Remembers what can change without an update: buffers, schedulers, learning rates. Called once
  /// a step, so it leaves weights and optimiser moments where they are.
  virtual void snapshot() = 0;

  /// Whether the weights are still those of the last snapshot, as far as that can be told.
  virtual bool intact() { return true; }

  /// Whether the trained weights are still as the last update left them, likewise.
  virtual bool as_updated() { return true; }

  /// The last snapshot, with the weights and moments as they are now.
  virtual std::string save() = 0;
  virtual void load(std::string_view saved) = 0;

  /// Empty if there are none.
  virtual std::string save_buffers() = 0;
  virtual void load_buffers(std::string_view saved) = 0;

  virtual void reseed(uint64_t seed) = 0;

  /// Gradients from now on are means over so many rows. Those from before keep their weight.
  virtual void weigh(int64_t rows) = 0;

  /// Starts summing the weighted gradients over all ranks, and returns a note for those ranks.
  /// Those made since the last `weigh` count for `rows`.
  virtual std::string begin_sync(int64_t rows) = 0;

  /// Given every rank's note, makes each gradient the mean over the step's `rows`.
  virtual void end_sync(std::span<const std::string> notes, int64_t rows) = 0;

  virtual void clear_gradients() = 0;
};

}  // namespace headrace
