#include "loader/candidates.h"

#include <array>
#include <numeric>

#include "dataset/store/row_store.h"
#include "shuffle/stream/read_ahead.h"
#include "shuffle/stream/stream_shape.h"

namespace headrace::loader {
namespace {

/// Below this, keeping all rows on each host costs less than any exchange.
constexpr int64_t kMinSharedBytes = 32 * kMiB;

/// Whether a remote source is fetched row by row. Orders that read whole blocks stream them
/// instead, with far fewer requests.
bool reads_ahead(const formats::Manifest& manifest, Shuffle shuffle) {
  constexpr int64_t kFewRows = 8;
  return manifest.random_access &&
         (shuffle == Shuffle::kGlobal || manifest.rows() < kFewRows * manifest.blocks());
}

bool shuffles_across_hosts(const StrategyInput& input) {
  const std::vector<int64_t>& ranks = input.options.hosts.ranks;
  return input.can_use_hosts && ranks.size() >= 2 &&
         std::accumulate(ranks.begin(), ranks.end(), int64_t{0}) == input.schedule.world_size &&
         (input.options.buckets || dataset::store_bytes(input.plan.early) >= kMinSharedBytes);
}

auto fixed_need(int64_t bytes) {
  return [bytes](int64_t /*total*/) { return bytes; };
}

}  // namespace

std::string_view name_of(StrategyKind kind) {
  constexpr std::array<std::string_view, 6> kNames = {"direct", "row store", "read ahead",
                                                      "stream", "scatter",   "cluster scatter"};
  return kNames.at(static_cast<size_t>(kind));
}

bool takes_directly(const formats::Manifest& manifest) {
  return manifest.random_access && !manifest.remote;
}

shuffle::ScatterOptions scatter_options(const LoaderOptions& options, StrategyKind kind,
                                        int64_t total) {
  // All hosts must cut the same buckets, whatever memory each has.
  if (kind == StrategyKind::kClusterScatter && !options.memory_bytes) total = 16 * kGiB;
  return {options.scratch, options.buckets, options.epochs_ahead, total};
}

std::vector<Candidate> list_candidates(const StrategyInput& input) {
  using enum StrategyKind;
  const dataset::ScanPipeline& pipeline = input.plan.early;
  const formats::Manifest& manifest = pipeline.manifest();
  const LoaderOptions& options = input.options;
  if (takes_directly(manifest)) return {{manifest.stored ? kRowStore : kDirect, fixed_need(0)}};
  if (reads_ahead(manifest, input.order.shuffle))
    return {{kReadAhead, fixed_need(shuffle::min_read_ahead_bytes(pipeline, input.schedule))}};

  const bool global = input.order.shuffle == Shuffle::kGlobal;
  const StrategyKind scatter = global && shuffles_across_hosts(input) ? kClusterScatter : kScatter;
  std::vector<Candidate> candidates;
  if (((global && scatter == kScatter) || options.keep_rows) && !options.buckets &&
      !manifest.stored)
    candidates.push_back(
        {kRowStore, fixed_need(dataset::store_bytes(pipeline) + pipeline.reader_bytes)});
  if (!global) {
    candidates.push_back(
        {kStream, fixed_need(shuffle::min_stream_bytes(pipeline, input.schedule, input.order))});
    return candidates;
  }
  const auto need = [input, scatter](int64_t total) {
    shuffle::ScatterOptions settings = scatter_options(input.options, scatter, total);
    if (scatter == kClusterScatter) settings.cluster = {input.options.hosts};
    return shuffle::min_scatter_bytes(input.plan.early, input.schedule, settings);
  };
  candidates.push_back({scatter, need, pipeline.bytes_of(manifest.rows())});
  return candidates;
}

}  // namespace headrace::loader
