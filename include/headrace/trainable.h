#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/state_buffer.h"

namespace headrace {

/// A hash that is fast enough to run over all weights at every step. It is not for storing.
uint64_t memory_digest(std::span<const std::byte> bytes);

/// A hash that is the same in every release.
uint64_t stable_hash(std::span<const std::byte> bytes);

struct GeneratorState {
  uint64_t hash = 0;
  bool just_seeded = false;  ///< Whether nothing has been drawn since it was seeded.
};

/// The interface through which a `Context` saves, restores and all-reduces a framework's models and
/// optimisers. It is called on the training thread only.
class Trainable {
 public:
  virtual ~Trainable() = default;

  /// Copies the state that can change without an optimiser step: buffers, schedulers and learning
  /// rates. It is called every step, so it does not copy weights or optimiser moments.
  virtual void snapshot() = 0;

  /// Like `snapshot`, for one that is saved at once. By default it takes a second one if `intact`
  /// says no, since a trainable may learn only from that question what it has to include.
  virtual void snapshot_to_save();

  /// Like `snapshot`, but without what only suits the place where the function is now, such as
  /// evaluation mode. It is used once the function has left its loops.
  virtual void snapshot_after_loops() { snapshot(); }

  /// Whether what the last `snapshot` did not copy is unchanged, as far as the framework can tell.
  virtual bool intact() { return true; }

  /// It is not called, and is here for classes that override it.
  virtual bool as_updated() { return true; }

  /// A hash of the last snapshot, which the ranks compare. Zero means that there is none.
  virtual uint64_t digest() { return 0; }

  /// If the digests differ, `describe_drift` gets every rank's `summary` of its last snapshot. It
  /// returns a warning, or an empty string if the ranks differ only by rounding.
  virtual std::string summary() { return {}; }
  virtual std::string describe_drift(std::span<const std::string> /*summaries*/) {
    return "the attached state differs among the ranks, so a recovery would change the result";
  }

  /// Serialises the last snapshot, together with the current weights and moments.
  virtual std::string save() = 0;
  virtual void load(std::string_view saved) = 0;

  /// These are the two functions above for a state of named buffers, and they are the ones that are
  /// called. Only buffers that have changed are copied or sent, and a checkpoint is a zip archive
  /// of them. They are read before any other call. By default there is one, which has no name.
  virtual std::vector<StateBuffer> save_state();
  virtual void load_state(std::span<const SavedBuffer> saved);
  [[nodiscard]] virtual bool names_buffers() const { return false; }

  /// Called before `load_state` for a checkpoint without its frozen buffers. Returns those, as the
  /// function has built them, or throws if they are not what the run had.
  virtual std::vector<StateBuffer> rebuilt_buffers(std::span<const SavedBuffer> /*saved*/) {
    return {};
  }

  /// Returns a text if the state is sharded, which is equal on the ranks that have the same shard.
  /// `save_state` then gives each tensor as a `Piece`, and `intact` must see an update.
  virtual std::optional<std::string> shard_key() { return std::nullopt; }

  /// Called before `load_state` for a state that was saved in pieces, with its `others` buffers.
  /// Returns the pieces that this rank needs now. By default it throws ArgumentError.
  virtual std::vector<WantedPiece> wanted_pieces(std::span<const SavedBuffer> others);

  /// A number that rises when the sharded tensors are written to, even with the same values.
  virtual int64_t count_edits() { return 0; }

  /// The share of a device's room for the shard that the shard fills.
  virtual double device_load() { return 0; }

  /// Serialises the models' buffers, which all ranks take from rank 0 at every step. Returns an
  /// empty string if there is nothing to send.
  virtual std::string save_buffers() = 0;
  virtual void load_buffers(std::string_view saved) = 0;

  /// Whether the last `save_buffers` has left a part for a further call, which bounds their size.
  virtual bool has_more_buffers() { return false; }

  /// Whether a buffer has changed since it was last saved or loaded, or since `load`.
  virtual bool buffers_changed() { return false; }

  /// Seeds the framework's own random generators, which give each rank other draws.
  virtual void reseed(uint64_t seed) = 0;

  /// The state of each further generator, and a function that seeds those. Generators
  /// whose states are equal on all ranks at `attach` get equal seeds.
  virtual std::vector<GeneratorState> generator_states() { return {}; }
  virtual void reseed_generators(std::span<const uint64_t> /*seeds*/) {}

  /// Saves and restores all generators, so that a validation leaves the training's draws alone.
  virtual std::string save_generators() { return {}; }
  virtual void load_generators(std::string_view /*saved*/) {}

  /// Declares that the gradients produced from now on are means over `rows` rows. Gradients that
  /// were accumulated earlier keep their weight.
  virtual void weigh(int64_t rows) = 0;

  /// Starts the all-reduce of the row-weighted gradients. Those produced since the last `weigh`
  /// count for `rows` rows. Returns a note, which every rank's `end_sync` receives.
  virtual std::string begin_sync(int64_t rows) = 0;

  /// Finishes the all-reduce, and makes each gradient the mean over the step's `rows`. `notes`
  /// holds what `begin_sync` returned on each rank.
  virtual void end_sync(std::span<const std::string> notes, int64_t rows) = 0;

  /// These are the three functions above for weights that need not be whole, and they are the ones
  /// that are called. By default they call those, and throw ArgumentError for a fraction.
  virtual void set_weight(double weight);
  virtual std::string begin_weighted_sync(double weight);
  virtual void end_weighted_sync(std::span<const std::string> notes, double weight);

  /// Gives another weight to the gradients that were produced since the last `set_weight`. By
  /// default it throws StateError.
  virtual void correct_weight(double weight);

  /// Whether the step's loss is one mean over all its batches, rather than a sum of several.
  virtual bool one_mean() { return false; }

  virtual void clear_gradients() = 0;
};

}  // namespace headrace
