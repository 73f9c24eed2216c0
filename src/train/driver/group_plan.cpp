#include "train/driver/group_plan.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace headrace::train {
namespace {

/// Puts the units that fit on one host first. The workers that are left over stay beside their
/// host's others.
void gather_units(std::span<Candidate> candidates, int64_t unit) {
  std::map<std::string, std::vector<Candidate>> by_host;
  for (Candidate& candidate : candidates) by_host[candidate.host].push_back(std::move(candidate));
  std::vector<Candidate> left_over;
  auto next = candidates.begin();
  for (auto& [host, own] : by_host) {
    const auto split = own.end() - (std::ssize(own) % unit);
    next = std::move(own.begin(), split, next);
    std::move(split, own.end(), std::back_inserter(left_over));
  }
  std::ranges::move(left_over, next);
}

/// Moves few workers to the front that make `state` whole together.
void cover(std::span<Candidate> candidates, const Holding& state) {
  std::set<int64_t> covered;
  // Workers next to each other in the ring of copies share a shard, so ties go to the lowest one.
  const auto gain = [&](const Candidate& candidate) {
    std::set<int64_t> shards;
    bool has_snapshot = !covered.empty();
    for (const Holding& it : candidate.holdings) {
      if (!it.serves(state) || covered.contains(it.place.shard)) continue;
      shards.insert(it.place.shard);
      has_snapshot |= !it.is_copy();
    }
    return has_snapshot ? shards : std::set<int64_t>();
  };
  for (; !candidates.empty() && std::ssize(covered) < state.place.shards;
       candidates = candidates.subspan(1)) {
    const auto best = std::ranges::max_element(candidates, {}, [&](const Candidate& candidate) {
      const std::set<int64_t> shards = gain(candidate);
      return std::pair(shards.size(), shards.empty() ? 0 : -*shards.begin());
    });
    covered.merge(gain(*best));
    std::rotate(candidates.begin(), best, best + 1);
  }
}

/// Gives the workers of one replica the places of the shards that they have.
void keep_shards(std::span<Candidate> replica, const Holding& state) {
  std::vector<bool> settled(replica.size());
  for (int64_t shard = 0; shard < std::ssize(replica); ++shard) {
    const auto is_own = [&](const Holding& it) {
      return it.serves(state) && !it.is_copy() && it.place.shard == shard;
    };
    for (size_t place = 0; place < replica.size() && !settled[shard]; ++place) {
      if (settled[place] || std::ranges::none_of(replica[place].holdings, is_own)) continue;
      std::swap(replica[place], replica[shard]);
      settled[shard] = true;
    }
  }
}

}  // namespace

std::vector<Holding> holdings_of(std::span<const Candidate> candidates) {
  std::vector<Holding> all;
  for (const Candidate& it : candidates) std::ranges::copy(it.holdings, std::back_inserter(all));
  return all;
}

void plan_group(std::vector<Candidate>& candidates, int64_t size, int64_t unit,
                const std::optional<Holding>& state) {
  // A state that is not sharded comes from rank 0, which must stay the first.
  if (state && !state->place.sharded()) return;
  if (unit > 1) gather_units(candidates, unit);
  if (!state) return;
  const std::span group = std::span(candidates).first(size);
  if (!make_whole(holdings_of(group), *state)) {
    cover(candidates, *state);
    if (unit > 1) gather_units(group, unit);
  }
  const int64_t shards = state->place.shards;
  if (shards != (unit > 1 ? unit : size)) return;
  for (int64_t first = 0; first < size; first += shards) {
    keep_shards(group.subspan(first, shards), *state);
  }
}

std::vector<std::vector<int64_t>> plan_writers(std::span<const Candidate> candidates,
                                               const Holding& state) {
  std::vector<std::vector<int64_t>> shards(candidates.size());
  std::set<int64_t> assigned;
  for (const bool copies : {false, true}) {
    for (size_t index = 0; index < candidates.size(); ++index) {
      for (const Holding& it : candidates[index].holdings) {
        if (it.serves(state) && it.is_copy() == copies && assigned.insert(it.place.shard).second) {
          shards[index].push_back(it.place.shard);
        }
      }
    }
  }
  return shards;
}

}  // namespace headrace::train
