#include "loader/strategy.h"

#include <algorithm>
#include <numeric>

#include "core/fail.h"
#include "dataset/store/row_store.h"
#include "headrace/warning.h"
#include "loader/budget.h"
#include "loader/split_plan.h"
#include "shuffle/external/external_shuffle.h"
#include "shuffle/stream/read_ahead.h"
#include "shuffle/stream/window_stream.h"
#include "storage/local/file_descriptor.h"

namespace headrace::loader {
namespace {

/// Below this, keeping all rows on each host costs less than any exchange.
constexpr int64_t kMinSharedBytes = 32 * kMiB;

std::vector<int> first_columns(size_t count) {
  std::vector<int> columns(count);
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

class Chooser {
 public:
  Chooser(const Plan& plan, const LoaderOptions& options, const OrderSpec& order,
          const order::Schedule& schedule, std::optional<int64_t> thread_share,
          dataset::StageMetrics& metrics)
      : plan_(plan),
        options_(options),
        order_(order),
        schedule_(schedule),
        metrics_(metrics),
        whole_(dataset::Executor::whole(plan.columns)),
        budget_(options, whole_, schedule.slice_rows(), thread_share) {}

  Strategy choose() {
    dataset::Projection input = open_input(plan_, whole_);
    const formats::Manifest& manifest = input.source->manifest();
    if (manifest.random_access && !manifest.remote) {
      budget_.require(0, "", "");
      const char* name = input.stored ? "row store" : "direct";
      const dataset::Executor executor = input.reasons ? whole_.reading_reasons() : whole_;
      return direct(name, std::move(input), executor);
    }
    auto [after_shuffle, pipeline] = SplitPlan(plan_, std::move(input), skips(), order_.seed);
    if (reads_ahead(manifest, order_.shuffle))
      return strategy("read ahead", read_ahead(std::move(pipeline)), after_shuffle);
    const bool global = order_.shuffle == Shuffle::kGlobal;
    std::optional<shuffle::ClusterShuffle> cluster =
        global ? cluster_shuffle(pipeline) : std::nullopt;
    auto stored =
        (global && !cluster) || options_.keep_rows ? store_if_it_fits(pipeline) : std::nullopt;
    if (stored && stored->source->manifest().random_access) {
      return direct("row store", std::move(*stored), after_shuffle);
    }
    if (!global) return strategy("stream", stream(std::move(pipeline)), after_shuffle);
    const char* const name = cluster ? "cluster scatter" : "scatter";
    return strategy(name, scatter(std::move(pipeline), cluster), after_shuffle);
  }

 private:
  Strategy direct(std::string name, dataset::Projection input, const dataset::Executor& executor) {
    const bool only_copies = !executor.finds_bad_rows() && executor.wanted_threads() == 0 &&
                             std::ranges::none_of(plan_.columns, [](const dataset::NodePtr& node) {
                               return node->field.ragged();
                             });
    const bool in_memory =
        input.stored ? budget_.stored_bytes() > 0
                     : std::holds_alternative<dataset::recipe::FromArrays>(plan_.recipe.reader);
    Strategy chosen = strategy(
        std::move(name), shuffle::direct_provider_factory(std::move(input), metrics_), executor);
    chosen.prefetch.brief = only_copies && in_memory && chosen.prefetch.threads > 1 &&
                            schedule_.slice_rows() <= budget_.piece_rows();
    // A few such batches stay in the CPU's cache, and more would gain nothing.
    if (chosen.prefetch.brief && !options_.prefetch) {
      chosen.prefetch.depth = std::min<int64_t>(chosen.prefetch.depth, 12);
    }
    return chosen;
  }

  std::unique_ptr<shuffle::RowProviderFactory> read_ahead(dataset::ScanPipeline pipeline) {
    budget_.require(shuffle::min_read_ahead_bytes(pipeline, schedule_), "fetching one step's files",
                    "lower the batch size");
    return shuffle::read_ahead_provider_factory(std::move(pipeline), schedule_, budget_.resources(),
                                                metrics_);
  }

  std::unique_ptr<shuffle::RowProviderFactory> stream(dataset::ScanPipeline pipeline) {
    const bool windows = order_.shuffle == Shuffle::kWindow;
    const int64_t least = shuffle::min_stream_bytes(pipeline, schedule_, order_);
    budget_.require(least,
                    windows ? fmt::format("streaming {} lanes in windows of {} rows", order_.lanes,
                                          order_.window_rows)
                            : "streaming the rows",
                    windows && least > 2 * pipeline.reader_bytes ? "lower window_rows or lanes"
                                                                 : "select fewer columns");
    warn_of_amplified_reads();
    return shuffle::stream_provider_factory(std::move(pipeline), schedule_, order_,
                                            budget_.resources(), metrics_);
  }

  void warn_of_amplified_reads() const {
    constexpr double kWorthAWarning = 1.5;
    const double times = schedule_.read_amplification();
    const bool large = plan_.source->manifest().row_bytes * schedule_.rows > 64 * kMiB;
    if (times <= kWorthAWarning || order_.shuffle == Shuffle::kNone || schedule_.rank != 0 ||
        !(large || options_.lanes)) {
      return;
    }
    warn(fmt::format(
        "reads are amplified: with lanes={}, the {} ranks together read the data {:.1f} "
        "times in each epoch. Choose lanes as a multiple of the world size that divides "
        "the global batch of {}",
        order_.lanes, schedule_.world_size, times, schedule_.global_batch_size));
  }

  std::optional<dataset::Projection> store_if_it_fits(const dataset::ScanPipeline& pipeline) {
    if (options_.buckets || pipeline.input.stored ||
        dataset::store_bytes(pipeline) + pipeline.reader_bytes > budget_.supply_bytes()) {
      return std::nullopt;
    }
    try {
      return dataset::Projection{store(pipeline), first_columns(pipeline.executor.outputs().size()),
                                 true};
    } catch (const storage::NoSpaceError&) {
      return std::nullopt;  // Ragged rows can turn out larger than their footers suggest.
    }
  }

  /// Nothing where every host had better read all rows itself, or must.
  [[nodiscard]] std::optional<shuffle::ClusterShuffle> cluster_shuffle(
      const dataset::ScanPipeline& pipeline) const {
    const std::vector<int64_t>& ranks = options_.hosts.ranks;
    const bool in_memory = std::holds_alternative<dataset::recipe::FromArrow>(plan_.recipe.reader);
    const bool small = !options_.buckets && dataset::store_bytes(pipeline) < kMinSharedBytes;
    if (ranks.size() < 2 ||
        std::accumulate(ranks.begin(), ranks.end(), int64_t{0}) != schedule_.world_size ||
        pipeline.input.stored || in_memory || small) {
      return std::nullopt;
    }
    try {
      return shuffle::ClusterShuffle{options_.hosts, dataset::recipe::encode(plan_.recipe),
                                     skips()};
    } catch (const ArgumentError&) {
      return std::nullopt;  // It maps a function that cannot leave this process.
    }
  }

  std::unique_ptr<shuffle::RowProviderFactory> scatter(
      dataset::ScanPipeline pipeline, const std::optional<shuffle::ClusterShuffle>& cluster) {
    const auto options_for = [&](int64_t total) {
      // All hosts must cut the same buckets, whatever memory each has.
      if (cluster && !options_.memory_bytes) total = 16 * kGiB;
      return shuffle::ScatterOptions{options_.scratch, options_.buckets, options_.epochs_ahead,
                                     total, cluster};
    };
    budget_.require(
        [&](int64_t total) {
          return shuffle::min_scatter_bytes(pipeline, schedule_, options_for(total));
        },
        "a global shuffle on disk",
        options_.buckets ? "leave buckets to its default" : "select fewer columns");
    dataset::Resources resources = budget_.resources();
    if (cluster)
      resources.shared_threads = resources.threads;  // Its host counts them for each rank.
    return shuffle::scatter_provider_factory(
        std::move(pipeline), schedule_, options_for(budget_.total_bytes()), resources, metrics_);
  }

  /// The source of `executor`'s inputs: the files, or what `cache()` made of them.
  dataset::Projection open_input(const Plan& plan, const dataset::Executor& executor) {
    std::vector<int> wanted = executor.source_columns();
    if (!plan.cached) return {plan.source, wanted};
    // In a fixed order, so that loaders which want the same columns share a store.
    std::vector<int> sorted = wanted;
    std::ranges::sort(sorted);
    std::vector<dataset::NodePtr> nodes;
    nodes.reserve(sorted.size());
    for (const int column : sorted) nodes.push_back(plan.cached->columns[column]);
    for (int& column : wanted) {
      column = static_cast<int>(std::ranges::lower_bound(sorted, column) - sorted.begin());
    }
    dataset::Executor upstream = dataset::Executor::whole(std::move(nodes));
    dataset::Projection input = open_input(*plan.cached, upstream);
    const dataset::ScanPipeline pipeline =
        make_pipeline(std::move(input), std::move(upstream), skips(), order_.seed);
    budget_.require(pipeline.reader_bytes, "reading the files", "select fewer columns");
    std::shared_ptr<const formats::Source> source = store(pipeline);
    for (const auto& view : plan.views) source = view(source);
    if (pipeline.executor.writes_reasons()) wanted.push_back(static_cast<int>(sorted.size()));
    return {source, wanted, true, pipeline.executor.writes_reasons()};
  }

  [[nodiscard]] bool skips() const { return options_.on_error == OnError::kSkip; }

  std::shared_ptr<const formats::Source> store(const dataset::ScanPipeline& pipeline) {
    dataset::RowStore rows = dataset::open_row_store(pipeline, budget_.resources(), metrics_);
    budget_.set_stored_bytes(budget_.stored_bytes() + rows.mapped_bytes);
    return std::move(rows.source);
  }

  Strategy strategy(std::string name, std::unique_ptr<shuffle::RowProviderFactory> factory,
                    dataset::Executor executor) const {
    return {.name = std::move(name),
            .factory = std::move(factory),
            .stored_bytes = budget_.stored_bytes(),
            .recipe = {.executor = std::move(executor),
                       .schema = std::make_shared<const Schema>(dataset::schema_of(plan_.columns)),
                       .source = plan_.source,
                       .pool = BufferPool(budget_.batch_pool_bytes()),
                       .piece_rows = budget_.piece_rows(),
                       .skip_bad_rows = skips()},
            .prefetch = budget_.prefetch()};
  }

  const Plan& plan_;
  const LoaderOptions& options_;
  const OrderSpec& order_;
  const order::Schedule& schedule_;
  dataset::StageMetrics& metrics_;
  dataset::Executor whole_;
  Budget budget_;
};

}  // namespace

bool reads_ahead(const formats::Manifest& manifest, Shuffle shuffle) {
  constexpr int64_t kFewRows = 8;
  return manifest.random_access &&
         (shuffle == Shuffle::kGlobal || manifest.rows() < kFewRows * manifest.blocks());
}

Strategy choose_strategy(const Plan& plan, const LoaderOptions& options, const OrderSpec& order,
                         const order::Schedule& schedule, std::optional<int64_t> thread_share,
                         dataset::StageMetrics& metrics) {
  return Chooser(plan, options, order, schedule, thread_share, metrics).choose();
}

}  // namespace headrace::loader
