#include "train/shards/holding.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace headrace::train {

bool make_whole(std::span<const Holding> holdings, const Holding& state) {
  std::set<int64_t> shards;
  bool has_snapshot = false;
  for (const Holding& holding : holdings) {
    if (!holding.serves(state)) continue;
    shards.insert(holding.place.shard);
    has_snapshot |= !holding.is_copy();
  }
  return has_snapshot && std::ssize(shards) == state.place.shards;
}

std::optional<Holding> newest_whole(std::span<const Holding> holdings) {
  std::map<std::pair<StateVersion, int64_t>, Holding, std::greater<>> states;
  for (const Holding& holding : holdings) {
    if (holding.is_copy()) continue;
    Holding& state =
        states.try_emplace({holding.version, holding.place.cut}, holding).first->second;
    // Earlier copies serve only if no rank has changed its shard since they were made.
    state.copies = std::max(state.copies, holding.copies);
  }
  for (const auto& [key, state] : states) {
    if (make_whole(holdings, state)) return state;
  }
  return std::nullopt;
}

}  // namespace headrace::train
