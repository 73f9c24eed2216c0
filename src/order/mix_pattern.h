#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/arithmetic.h"
#include "headrace/cursor.h"

namespace headrace::order {

/// Says which source of a mix has each turn, and how many turns each source has had before. Turns
/// are the positions of all epochs, one after another. It is part of the cursor's format.
///
/// The sources are the leaves of a tree, whose nodes split their turns between two children of
/// about equal weight. A node cuts its turns into equal strata, and the lighter child gets one turn
/// of each, at random. So a node is never off by a whole turn, and the pattern has no period that
/// could leave a rank with one source.
class MixPattern {
 public:
  /// It uses the stages, and the sources' names and weights. Their order does not matter.
  MixPattern(const MixState& mix, uint64_t seed);

  /// Returns, for each source, how many of the first `turns` turns are its own.
  [[nodiscard]] std::vector<int64_t> counts(int64_t turns) const;

  /// Writes the source of each turn, and that source's count before it.
  void assign(Range turns, std::span<int32_t> sources, std::span<int64_t> counts) const;

 private:
  struct Node {
    int32_t source = -1;  ///< Of a leaf.
    int32_t light = 0;
    int32_t heavy = 0;
    int64_t light_weight = 0;
    int64_t weight = 0;
    uint64_t key = 0;

    [[nodiscard]] int64_t stratum_start(int64_t stratum) const;
    [[nodiscard]] int64_t light_turn(int64_t stratum) const;
    [[nodiscard]] int64_t light_count(int64_t turns) const;
  };

  struct Stage {
    int64_t first_turn;
    int32_t root;
    std::vector<int64_t> counts_before;
  };

  struct Leaf {
    int64_t weight;
    int32_t source;
  };

  int32_t add_tree(std::span<const Leaf> leaves, uint64_t key);
  [[nodiscard]] size_t stage_of(int64_t turn) const;
  void add_counts(int32_t index, int64_t turns, std::span<int64_t> counts) const;

  /// `slots` are the places in the outputs of the node's turns from `first` on.
  void assign(const Stage& stage, int32_t index, int64_t first, std::span<int64_t> slots,
              std::span<int64_t> scratch, std::span<int32_t> sources,
              std::span<int64_t> counts) const;

  std::vector<Node> nodes_;
  std::vector<Stage> stages_;
};

}  // namespace headrace::order
