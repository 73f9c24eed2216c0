#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "headrace/loader_options.h"
#include "loader/split_plan.h"
#include "order/schedule.h"
#include "shuffle/external/external_shuffle.h"

namespace headrace::loader {

enum class StrategyKind : uint8_t {
  kDirect,
  kRowStore,
  kReadAhead,
  kStream,
  kScatter,
  kClusterScatter
};

/// Returns the name that `LoaderStats::strategy` has for it.
std::string_view name_of(StrategyKind kind);

/// One way for a loader to get its rows.
struct Candidate {
  StrategyKind kind;

  /// The memory that it needs beside the batches, given the loader's whole budget.
  std::function<int64_t(int64_t total)> need;

  int64_t scratch_bytes = 0;  ///< For each epoch that is on disk at a time.
};

/// What a strategy is chosen by.
struct StrategyInput {
  const SplitPlan& plan;
  const LoaderOptions& options;
  const OrderSpec& order;
  const order::Schedule& schedule;
  bool can_use_hosts = false;  ///< Whether the shuffle's hosts could open the same rows themselves.
};

/// Whether each batch can take its rows straight from the source, so that no stage comes before.
bool takes_directly(const formats::Manifest& manifest);

/// Lists the strategies that suit, the preferred one first. It goes by what the source can do,
/// never by its format, and it reads nothing. The input must outlive the list.
std::vector<Candidate> list_candidates(const StrategyInput& input);

/// The options of a shuffle on disk, but for its cluster, under a budget of `total` bytes.
shuffle::ScatterOptions scatter_options(const LoaderOptions& options, StrategyKind kind,
                                        int64_t total);

}  // namespace headrace::loader
