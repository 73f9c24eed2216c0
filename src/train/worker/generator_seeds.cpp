#include "train/worker/generator_seeds.h"

#include <algorithm>

namespace headrace::train {

std::vector<uint64_t> GeneratorSeeds::hashes() const {
  std::vector<uint64_t> all;
  for (const GeneratorState& state : trainable_.generator_states()) all.push_back(state.hash);
  return all;
}

void GeneratorSeeds::learn(const std::vector<std::vector<uint64_t>>& hashes) {
  for (size_t index = 0; index < hashes[0].size(); ++index) {
    const uint64_t first = hashes[0][index];
    if (index == run_.generators.size()) run_.generators.push_back({first});
    if (run_.generators[index].shared.has_value() || hashes.size() == 1) continue;
    run_.generators[index].shared = std::ranges::all_of(
        hashes, [&](const auto& own) { return index < own.size() && own[index] == first; });
  }
}

void GeneratorSeeds::watch_for_own_seeds(bool for_good) {
  watched_ = hashes();
  for_good_ = for_good;
}

void GeneratorSeeds::leave_scope() {
  note_own_seeds();
  own_seeds_ = lasting_seeds_;
}

void GeneratorSeeds::note_own_seeds() {
  if (watched_.empty()) return;
  const std::vector<GeneratorState> states = trainable_.generator_states();
  for (size_t index = 0; index < states.size(); ++index) {
    // A draw hides that a generator was seeded. Where the ranks differ anyway, assuming so does no
    // harm.
    const bool may_be_seeded = !for_good_ && run_.generators.at(index).shared != true;
    const GeneratorState& state = states[index];
    if ((state.just_seeded || may_be_seeded) && state.hash != watched_.at(index)) {
      own_seeds_[index] = state.hash;
    }
  }
  if (for_good_) lasting_seeds_ = own_seeds_;
  watched_.clear();
}

void GeneratorSeeds::reseed_generators(uint64_t place) {
  if (run_.generators.empty()) return;
  note_own_seeds();
  std::vector<uint64_t> seeds;
  seeds.reserve(run_.generators.size());
  for (const GeneratorSeed& generator : run_.generators) {
    const auto own = own_seeds_.find(seeds.size());
    seeds.push_back(own != own_seeds_.end()
                        ? make_key(own->second, place)
                        : make_key(generator.seed, place, generator.shared == true ? 0 : rank_));
  }
  trainable_.reseed_generators(seeds);
}

}  // namespace headrace::train
