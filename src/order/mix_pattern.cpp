#include "order/mix_pattern.h"

#include <algorithm>
#include <numeric>

#include "core/random.h"

namespace headrace::order {

int64_t MixPattern::Node::stratum_start(int64_t stratum) const {
  return static_cast<int64_t>(((__uint128_t(stratum) * weight) + (light_weight / 2)) /
                              light_weight);
}

int64_t MixPattern::Node::light_turn(int64_t stratum) const {
  const int64_t start = stratum_start(stratum);
  Random random(key + (static_cast<uint64_t>(stratum) * kGoldenGamma));
  return start + static_cast<int64_t>(random.below(stratum_start(stratum + 1) - start));
}

int64_t MixPattern::Node::light_count(int64_t turns) const {
  const auto stratum = static_cast<int64_t>(__uint128_t(turns) * light_weight / weight);
  return stratum + (light_turn(stratum) < turns ? 1 : 0);
}

MixPattern::MixPattern(const MixState& mix, uint64_t seed) {
  for (size_t stage = 0; stage < mix.stages.size(); ++stage) {
    std::vector<Leaf> leaves;
    for (int32_t source = 0; source < std::ssize(mix.sources); ++source) {
      if (const int64_t weight = mix.sources[source].weights[stage]; weight > 0)
        leaves.push_back({weight, source});
    }
    std::ranges::sort(leaves, [&](const Leaf& one, const Leaf& other) {
      return std::tie(one.weight, mix.sources[one.source].name) <
             std::tie(other.weight, mix.sources[other.source].name);
    });
    const int64_t first = mix.stages[stage];
    stages_.push_back({first, add_tree(leaves, make_key(kMixStream, seed, first)),
                       stage == 0 ? std::vector<int64_t>(mix.sources.size()) : counts(first)});
  }
}

/// The leaves are sorted by weight.
int32_t MixPattern::add_tree(std::span<const Leaf> leaves, uint64_t key) {
  Node node{.key = key};
  for (const Leaf& leaf : leaves) node.weight += leaf.weight;
  if (leaves.size() == 1) {
    node.source = leaves.front().source;
  } else {
    size_t cut = 0;
    while (2 * (node.light_weight + leaves[cut].weight) <= node.weight)
      node.light_weight += leaves[cut++].weight;
    node.light = add_tree(leaves.first(cut), make_key(key, 0));
    node.heavy = add_tree(leaves.subspan(cut), make_key(key, 1));
  }
  nodes_.push_back(node);
  return static_cast<int32_t>(nodes_.size() - 1);
}

size_t MixPattern::stage_of(int64_t turn) const {
  return std::ranges::upper_bound(stages_, turn, {}, &Stage::first_turn) - stages_.begin() - 1;
}

void MixPattern::add_counts(int32_t index, int64_t turns, std::span<int64_t> counts) const {
  const Node& node = nodes_[index];
  if (node.source >= 0) {
    counts[node.source] += turns;
    return;
  }
  const int64_t light = node.light_count(turns);
  add_counts(node.light, light, counts);
  add_counts(node.heavy, turns - light, counts);
}

std::vector<int64_t> MixPattern::counts(int64_t turns) const {
  const Stage& stage = stages_[stage_of(turns)];
  std::vector<int64_t> counts = stage.counts_before;
  add_counts(stage.root, turns - stage.first_turn, counts);
  return counts;
}

void MixPattern::assign(Range turns, std::span<int32_t> sources, std::span<int64_t> counts) const {
  std::vector<int64_t> slots(turns.size());
  std::vector<int64_t> scratch(turns.size());
  std::iota(slots.begin(), slots.end(), 0);
  for (int64_t first = turns.begin; first < turns.end;) {
    const size_t index = stage_of(first);
    const Stage& stage = stages_[index];
    const int64_t end =
        index + 1 < stages_.size() ? std::min(turns.end, stages_[index + 1].first_turn) : turns.end;
    assign(stage, stage.root, first - stage.first_turn,
           std::span(slots).subspan(first - turns.begin, end - first), scratch, sources, counts);
    first = end;
  }
}

void MixPattern::assign(const Stage& stage, int32_t index, int64_t first, std::span<int64_t> slots,
                        std::span<int64_t> scratch, std::span<int32_t> sources,
                        std::span<int64_t> counts) const {
  if (slots.empty()) return;
  const Node& node = nodes_[index];
  if (node.source >= 0) {
    int64_t count = stage.counts_before[node.source] + first;
    for (const int64_t slot : slots) {
      sources[slot] = node.source;
      counts[slot] = count++;
    }
    return;
  }
  const int64_t light_before = node.light_count(first);
  int64_t next_light = node.light_turn(light_before);
  int64_t light = 0;
  for (int64_t i = 0; i < std::ssize(slots); ++i) {
    if (first + i == next_light) {
      scratch[light++] = slots[i];
      next_light = node.light_turn(light_before + light);
    } else {
      slots[i - light] = slots[i];
    }
  }
  std::ranges::copy(scratch.first(light), slots.last(light).begin());
  assign(stage, node.light, light_before, slots.last(light), scratch, sources, counts);
  assign(stage, node.heavy, first - light_before, slots.first(slots.size() - light), scratch,
         sources, counts);
}

}  // namespace headrace::order
