#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace headrace {

/// The interface through which a `Context` saves, restores and all-reduces a framework's models and
/// optimisers. It is called on the training thread only.
class Trainable {
 public:
  virtual ~Trainable() = default;

  /// Copies the state that can change without an optimiser step: buffers, schedulers and learning
  /// rates. It is called every step, so it does not copy weights or optimiser moments.
  virtual void snapshot() = 0;

  /// Whether the weights are unchanged since the last `snapshot`, as far as the framework can tell.
  virtual bool intact() { return true; }

  /// Whether the trained weights are unchanged since the last optimiser step, as far as the
  /// framework can tell.
  virtual bool as_updated() { return true; }

  /// Serialises the last snapshot, together with the current weights and moments.
  virtual std::string save() = 0;
  virtual void load(std::string_view saved) = 0;

  /// Serialises the models' buffers. Returns an empty string if there are none.
  virtual std::string save_buffers() = 0;
  virtual void load_buffers(std::string_view saved) = 0;

  virtual void reseed(uint64_t seed) = 0;

  /// Declares that the gradients produced from now on are means over `rows` rows. Gradients that
  /// were accumulated earlier keep their weight.
  virtual void weigh(int64_t rows) = 0;

  /// Starts the all-reduce of the row-weighted gradients. Those produced since the last `weigh`
  /// count for `rows` rows. Returns a note, which every rank's `end_sync` receives.
  virtual std::string begin_sync(int64_t rows) = 0;

  /// Finishes the all-reduce, and makes each gradient the mean over the step's `rows`. `notes`
  /// holds what `begin_sync` returned on each rank.
  virtual void end_sync(std::span<const std::string> notes, int64_t rows) = 0;

  virtual void clear_gradients() = 0;
};

}  // namespace headrace
