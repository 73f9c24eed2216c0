#include "loader/picked/part_strategy.h"

#include <algorithm>
#include <map>
#include <utility>

#include "dataset/mix/mixture.h"
#include "dataset/store/row_store.h"
#include "formats/views/concat_source.h"
#include "shuffle/mix/part_provider.h"
#include "shuffle/stream/stream_shape.h"
#include "shuffle/stream/window_stream.h"

namespace headrace::loader {
namespace {

/// A source of this size is stored under any shuffle, as a stream would take more threads and
/// memory.
constexpr int64_t kSmallPartBytes = 64 * kMiB;

/// A stream holds all ranks' rows of the steps that are made ahead.
constexpr int64_t kMaxStreamedDepth = 4;

/// Leaves out empty parts. A verb that stands on the mixed rows, such as `cache`, makes them one.
std::vector<shuffle::Part> list_parts(const dataset::ScanPipeline& whole, bool is_mix) {
  std::vector<formats::SourcePtr> sources = formats::parts_of_concat(*whole.input.source);
  if (!is_mix || sources.empty()) sources = {whole.input.source};
  std::vector<shuffle::Part> parts;
  int64_t first_id = 0;
  for (const formats::SourcePtr& source : sources) {
    if (source->manifest().rows() == 0) continue;
    parts.push_back({{{source, whole.input.columns}, whole.executor, whole.seed}, first_id});
    first_id += source->manifest().rows();
  }
  return parts;
}

/// Returns the source that goes through exactly the rows of each part, by the part's first id.
std::map<int64_t, int32_t> whole_sources(const Plan& plan, std::span<const shuffle::Part> parts) {
  std::map<int64_t, int32_t> sources;
  for (int32_t i = 0; plan.mixture && i < std::ssize(plan.mixture->rows); ++i) {
    const order::SourceRows& rows = plan.mixture->rows[i];
    const auto part = std::ranges::lower_bound(parts, rows.first_id, {}, &shuffle::Part::first_id);
    if (part != parts.end() && part->first_id == rows.first_id && rows.members.empty() &&
        part->pipeline.manifest().block_starts == rows.block_starts) {
      sources[rows.first_id] = i;
    }
  }
  return sources;
}

/// Small parts share a store, since each one takes a file descriptor and a look at the whole cache.
void open_part_stores(std::span<shuffle::Part* const> parts, const OpenStore& open_store) {
  std::vector<shuffle::Part*> small;
  std::vector<formats::SourcePtr> sources;
  int64_t rows = 0;
  for (shuffle::Part* part : parts) {
    if (dataset::store_bytes(part->pipeline) > kSmallPartBytes) {
      part->store = open_store(part->pipeline);
      continue;
    }
    small.push_back(part);
    sources.push_back(part->pipeline.input.source);
    part->first_stored_id = std::exchange(rows, rows + sources.back()->manifest().rows());
  }
  if (small.empty()) return;
  const dataset::ScanPipeline& first = small.front()->pipeline;
  const formats::SourcePtr store =
      open_store(small.size() == 1
                     ? first
                     : dataset::ScanPipeline({formats::concat_source(sources), first.input.columns},
                                             first.executor, first.seed));
  for (shuffle::Part* part : small) part->store = store;
}

class Streams {
 public:
  Streams(const StrategyInput& input, const order::MixOrder* mix) : input_(input), mix_(mix) {}

  void add(shuffle::Part& part, int32_t source) {
    part.source = source;
    part.schedule = {
        .rows = part.pipeline.manifest().rows(),
        .global_batch_size = std::clamp<int64_t>(256 * kKiB / part.pipeline.record_bytes, 1, 4096),
        .lanes = mix_->spec(source).lanes};
    parts_.push_back(&part);
  }

  [[nodiscard]] bool empty() const { return parts_.empty(); }

  [[nodiscard]] StrategyKind kind() const {
    return input_.order.shuffle == Shuffle::kGlobal ? StrategyKind::kScatter
                                                    : StrategyKind::kStream;
  }

  /// The least memory that all of them need, under a budget of `total` bytes.
  [[nodiscard]] int64_t need(int64_t total) const {
    if (parts_.empty()) return 0;
    const int64_t steps = input_.options.prefetch.value_or(kMaxStreamedDepth) + 1;
    int64_t bytes = input_.plan.early.bytes_of(steps * input_.schedule.step_rows());
    for (const shuffle::Part* part : parts_) {
      bytes += need(*part, total) + part->pipeline.bytes_of(6 * part->schedule.global_batch_size);
    }
    return bytes;
  }

  void open(const Budget& budget, dataset::StageMetrics& metrics) const {
    const int64_t total = budget.total_bytes();
    const int64_t spare = (budget.provider_bytes() - need(total)) / std::ssize(parts_);
    for (shuffle::Part* part : parts_) {
      dataset::Resources resources = budget.resources();
      resources.memory_bytes = resources.private_bytes = need(*part, total) + spare;
      resources.threads = static_cast<int>(divide_up(resources.threads, std::ssize(parts_)));
      part->stream =
          kind() == StrategyKind::kScatter
              ? shuffle::scatter_provider_factory(part->pipeline, part->schedule, scatter(total),
                                                  resources, metrics)
              : shuffle::stream_provider_factory(part->pipeline, part->schedule,
                                                 mix_->spec(part->source), resources, metrics);
    }
  }

 private:
  [[nodiscard]] shuffle::ScatterOptions scatter(int64_t total) const {
    return scatter_options(input_.options, StrategyKind::kScatter, total / std::ssize(parts_));
  }

  [[nodiscard]] int64_t need(const shuffle::Part& part, int64_t total) const {
    return kind() == StrategyKind::kScatter
               ? shuffle::min_scatter_bytes(part.pipeline, part.schedule, scatter(total))
               : shuffle::min_stream_bytes(part.pipeline, part.schedule, mix_->spec(part.source));
  }

  const StrategyInput& input_;
  const order::MixOrder* mix_;
  std::vector<shuffle::Part*> parts_;
};

}  // namespace

PartStrategy choose_part_strategy(const Plan& plan, const PickedOrder& order,
                                  const StrategyInput& input, Budget& budget,
                                  const OpenStore& open_store, dataset::StageMetrics& metrics) {
  std::vector<shuffle::Part> parts = list_parts(input.plan.early, order.mix != nullptr);
  const std::map<int64_t, int32_t> streamable = whole_sources(plan, parts);
  const bool wants_stores = input.order.shuffle == Shuffle::kGlobal || input.options.keep_rows;
  StrategyKind kind = StrategyKind::kDirect;
  std::multimap<int64_t, shuffle::Part*> scanned;
  for (shuffle::Part& part : parts) {
    const formats::Manifest& manifest = part.pipeline.manifest();
    if (!manifest.random_access) scanned.emplace(dataset::store_bytes(part.pipeline), &part);
    if (manifest.random_access && manifest.remote) kind = StrategyKind::kReadAhead;
  }
  if (kind == StrategyKind::kReadAhead) budget.wait_for_network();
  Streams streams(input, order.mix);
  std::vector<shuffle::Part*> stored;
  int64_t room = budget.provider_bytes() / 2;
  int64_t reader_bytes = 0;
  for (const auto& [bytes, part] : scanned) {
    const auto source = streamable.find(part->first_id);
    const bool suits = (wants_stores || bytes <= kSmallPartBytes) && bytes <= room &&
                       !input.options.buckets && !part->pipeline.manifest().stored;
    if (source != streamable.end() && !suits) {
      streams.add(*part, source->second);
      continue;
    }
    stored.push_back(part);
    reader_bytes = std::max(reader_bytes, part->pipeline.reader_bytes);
    room -= bytes;
    kind = std::max(kind, StrategyKind::kRowStore);
  }
  if (!streams.empty()) budget.limit_depth(kMaxStreamedDepth);
  const auto need = [&](int64_t total) { return streams.need(total); };
  const auto need_at_first = [&](int64_t total) { return std::max(need(total), reader_bytes); };
  budget.require(need_at_first, "reading the sources", "select fewer columns, or lower lanes");
  // The streams' memory is set aside, so that stores which do not fit the rest stay on disk.
  const int64_t set_aside = need(budget.total_bytes());
  budget.set_stored_bytes(budget.stored_bytes() + set_aside);
  open_part_stores(stored, open_store);
  budget.set_stored_bytes(budget.stored_bytes() - set_aside);
  if (!streams.empty()) {
    streams.open(budget, metrics);
    kind = streams.kind();
  }
  return {kind, shuffle::part_provider_factory(std::move(parts), order.mix, metrics)};
}

}  // namespace headrace::loader
