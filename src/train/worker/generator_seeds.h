#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "core/random.h"
#include "headrace/trainable.h"
#include "train/run_state.h"

namespace headrace::train {

/// Reseeds a trainable's generators, so that the draws at a place in the run are the same in every
/// attempt.
class GeneratorSeeds {
 public:
  /// Both must outlive this object.
  GeneratorSeeds(Trainable& trainable, RunState& run, int64_t rank)
      : trainable_(trainable), run_(run), rank_(rank) {}

  [[nodiscard]] std::vector<uint64_t> hashes() const;

  /// Fills in what the run does not know yet, from every rank's `hashes`.
  void learn(const std::vector<std::vector<uint64_t>>& hashes);

  /// Makes the draws from here on a function of the run's seeds, the `place` and the rank.
  template <typename... Place>
  void reseed(Place... place) {
    trainable_.reseed(make_key(run_.seed, place..., rank_));
    reseed_generators(make_key(place...));
  }

  /// Call this after `reseed` where the code that follows runs again in every attempt. If that code
  /// seeds a generator itself, its seed is used for good or until `leave_scope`, and so ranks
  /// that it seeds alike draw alike.
  void watch_for_own_seeds(bool for_good);
  void leave_scope();

 private:
  void note_own_seeds();
  void reseed_generators(uint64_t place);

  Trainable& trainable_;
  RunState& run_;
  int64_t rank_;
  std::vector<uint64_t> watched_;
  bool for_good_ = false;
  std::map<size_t, uint64_t> own_seeds_;
  std::map<size_t, uint64_t> lasting_seeds_;
};

}  // namespace headrace::train
