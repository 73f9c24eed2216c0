#include "loader/strategy.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "core/fail.h"
#include "dataset/store/row_store.h"
#include "headrace/warning.h"
#include "loader/advice.h"
#include "loader/budget.h"
#include "loader/picked/part_strategy.h"
#include "shuffle/stream/read_ahead.h"
#include "shuffle/stream/window_stream.h"
#include "storage/local/file_descriptor.h"

namespace headrace::loader {
namespace {

class Chooser {
 public:
  Chooser(const Plan& plan, const LoaderOptions& options, const OrderSpec& order,
          const PickedOrder& picked, const order::Schedule& schedule,
          std::optional<int64_t> thread_share, dataset::StageMetrics& metrics)
      : plan_(plan),
        options_(options),
        order_(order),
        picked_(picked),
        schedule_(schedule),
        metrics_(metrics),
        whole_(dataset::Executor::whole(plan.columns)),
        budget_(options, whole_, schedule, thread_share) {}

  Strategy choose() {
    const auto open_store = [this](const dataset::ScanPipeline& pipeline) {
      budget_.require(pipeline.reader_bytes, "reading the files", "select fewer columns");
      return store(pipeline);
    };
    const SplitPlan split(plan_,
                          plan_.open(whole_.source_columns(), {skips(), order_.seed, open_store,
                                                               dataset::row_store_is_built}),
                          skips(), order_.seed, /*narrow=*/!picked_.picker);
    if (picked_.picker && !takes_directly(split.early.manifest())) {
      PartStrategy parts = choose_part_strategy(
          plan_, picked_, {split, options_, order_, schedule_}, budget_,
          [this](const dataset::ScanPipeline& pipeline) { return store(pipeline); }, metrics_);
      return strategy(parts.kind, std::move(parts.factory), split.after_shuffle);
    }
    const std::optional<std::string> encoded = encoded_for_hosts();
    // Only a row store may turn out not to fit, and it is never the last candidate.
    for (const Candidate& candidate :
         list_candidates({split, options_, order_, schedule_, encoded.has_value()})) {
      if (auto chosen = set_up(candidate, split, encoded)) return std::move(*chosen);
    }
    throw std::logic_error("no strategy suits the loader");
  }

 private:
  std::optional<Strategy> set_up(const Candidate& candidate, const SplitPlan& split,
                                 const std::optional<std::string>& encoded) {
    const dataset::ScanPipeline& pipeline = split.early;
    if (takes_directly(pipeline.manifest())) {
      budget_.require(0, "", "");
      return direct(candidate.kind, {pipeline.input.source, whole_.source_columns()}, whole_);
    }
    switch (candidate.kind) {
      case StrategyKind::kRowStore:
        return row_store(candidate, split);
      case StrategyKind::kReadAhead:
        return strategy(candidate.kind, read_ahead(candidate, pipeline), split.after_shuffle);
      case StrategyKind::kStream:
        return strategy(candidate.kind, stream(candidate, pipeline), split.after_shuffle);
      default:
        return strategy(candidate.kind, scatter(candidate, pipeline, encoded), split.after_shuffle);
    }
  }

  Strategy direct(StrategyKind kind, dataset::Projection input, const dataset::Executor& executor) {
    const bool only_copies = !executor.finds_bad_rows() && executor.wanted_threads() == 0 &&
                             std::ranges::none_of(plan_.columns, [](const dataset::NodePtr& node) {
                               return node->field.ragged();
                             });
    const bool in_memory = input.source->manifest().in_memory;
    Strategy chosen =
        strategy(kind, shuffle::direct_provider_factory(std::move(input), metrics_), executor);
    chosen.prefetch.consumer_helps = only_copies && in_memory && chosen.prefetch.threads > 1 &&
                                     schedule_.slice_rows() <= budget_.chunk_rows();
    // A few such batches stay in the CPU's cache, and more would gain nothing.
    if (chosen.prefetch.consumer_helps && !options_.prefetch) {
      chosen.prefetch.depth = std::min<int64_t>(chosen.prefetch.depth, 12);
    }
    return chosen;
  }

  std::optional<Strategy> row_store(const Candidate& candidate, const SplitPlan& split) {
    if (candidate.need(budget_.total_bytes()) > budget_.provider_bytes()) return std::nullopt;
    dataset::Projection input{.columns = std::vector<int>(split.early.executor.outputs().size())};
    std::iota(input.columns.begin(), input.columns.end(), 0);
    try {
      input.source = store(split.early);
    } catch (const storage::NoSpaceError&) {
      return std::nullopt;  // Ragged rows can turn out larger than their footers suggest.
    }
    if (!input.source->manifest().random_access) return std::nullopt;
    return direct(candidate.kind, std::move(input), split.after_shuffle);
  }

  std::unique_ptr<shuffle::RowProviderFactory> read_ahead(const Candidate& candidate,
                                                          const dataset::ScanPipeline& pipeline) {
    budget_.require(candidate.need, "fetching one step's files", "lower the batch size");
    return shuffle::read_ahead_provider_factory(pipeline, schedule_, budget_.resources(), metrics_);
  }

  std::unique_ptr<shuffle::RowProviderFactory> stream(const Candidate& candidate,
                                                      const dataset::ScanPipeline& pipeline) {
    const bool windows = order_.shuffle == Shuffle::kWindow;
    const int64_t least = candidate.need(budget_.total_bytes());
    budget_.require(least,
                    windows ? fmt::format("streaming {} lanes in windows of {} rows", order_.lanes,
                                          order_.window_rows)
                            : "streaming the rows",
                    windows && least > 2 * pipeline.reader_bytes ? "lower window_rows or lanes"
                                                                 : "select fewer columns");
    warn_of_amplified_reads();
    const dataset::Resources resources = budget_.resources();
    const int64_t readers = schedule_.touched_lanes().size() + resources.threads;
    return shuffle::stream_provider_factory(with_room(pipeline, least, readers), schedule_, order_,
                                            resources, metrics_);
  }

  /// Lets so many readers spend memory on speed, if they then take at most half of what `need`
  /// leaves. The least budget that works is thus no higher for it.
  [[nodiscard]] dataset::ScanPipeline with_room(const dataset::ScanPipeline& pipeline, int64_t need,
                                                int64_t readers) const {
    return pipeline.within((budget_.provider_bytes() - need) / 2 / readers);
  }

  void warn_of_amplified_reads() const {
    constexpr double kWorthAWarning = 1.5;
    const double times = schedule_.read_amplification();
    const bool large = is_costly_to_reread(plan_, schedule_);
    // File order may be what the user needs, so there the loader's advice names `lanes` instead.
    const bool file_order = order_.shuffle == Shuffle::kNone && order_.lanes == 1;
    if (times <= kWorthAWarning || schedule_.rank != 0 || file_order || !(large || options_.lanes))
      return;
    const bool can_divide = schedule_.global_batch_size % schedule_.slices() == 0;
    const bool shared = schedule_.ranks_per_slice > 1;
    const std::string_view divisor = shared ? "the number of slices" : "the world size";
    warn(fmt::format(
        "reads are amplified: with lanes={}, the {} {} together read the data {:.1f} "
        "times in each epoch. Choose lanes as a multiple of {} that divides "
        "the global batch of {}{}",
        order_.lanes, schedule_.slices(), shared ? "slices" : "ranks", times, divisor,
        schedule_.global_batch_size,
        can_divide ? "" : fmt::format(", which must then be a multiple of {} too", divisor)));
  }

  /// Returns nothing if there are no other hosts, or if they could not open the same rows.
  [[nodiscard]] std::optional<std::string> encoded_for_hosts() const {
    if (options_.hosts.ranks.size() < 2 || order_.shuffle != Shuffle::kGlobal ||
        takes_directly(plan_.source->manifest()) || plan_.open_stores || plan_.holds_rows) {
      return std::nullopt;
    }
    try {
      return dataset::encode_plan(plan_);
    } catch (const ArgumentError&) {
      return std::nullopt;  // It maps a function that cannot leave this process.
    }
  }

  std::unique_ptr<shuffle::RowProviderFactory> scatter(const Candidate& candidate,
                                                       const dataset::ScanPipeline& pipeline,
                                                       const std::optional<std::string>& encoded) {
    budget_.require(candidate.need, "a global shuffle on disk",
                    options_.buckets ? "leave buckets to its default" : "select fewer columns");
    shuffle::ScatterOptions settings =
        scatter_options(options_, candidate.kind, budget_.total_bytes());
    dataset::Resources resources = budget_.resources();
    if (candidate.kind == StrategyKind::kClusterScatter && encoded) {
      settings.cluster = {options_.hosts, *encoded, skips()};
      resources.shared_threads = resources.threads;  // Its host counts them for each rank.
    }
    const int64_t need = candidate.need(budget_.total_bytes());
    return shuffle::scatter_provider_factory(with_room(pipeline, need, resources.shared_threads),
                                             schedule_, settings, resources, metrics_);
  }

  [[nodiscard]] bool skips() const { return options_.on_error == OnError::kSkip; }

  std::shared_ptr<const formats::Source> store(const dataset::ScanPipeline& pipeline) {
    const dataset::Resources resources = budget_.resources();
    const int64_t bytes = dataset::store_bytes(pipeline);
    const int64_t mapped_bytes = bytes <= resources.memory_bytes ? bytes : 0;
    dataset::RowStore rows = dataset::open_row_store(
        with_room(pipeline, mapped_bytes, resources.shared_threads), resources, metrics_);
    budget_.set_stored_bytes(budget_.stored_bytes() + rows.mapped_bytes);
    return std::move(rows.source);
  }

  Strategy strategy(StrategyKind kind, std::unique_ptr<shuffle::RowProviderFactory> factory,
                    dataset::Executor executor) const {
    return {.kind = kind,
            .factory = std::move(factory),
            .budget_bytes = budget_.total_bytes(),
            .stored_bytes = budget_.stored_bytes(),
            .batches = {.executor = std::move(executor),
                        .schema = std::make_shared<const Schema>(dataset::schema_of(plan_.columns)),
                        .source = plan_.source,
                        .pool = BufferPool(budget_.batch_pool_bytes()),
                        .allocator = budget_.affords_allocator() ? options_.allocator : nullptr,
                        .chunk_rows = budget_.chunk_rows(),
                        .skip_bad_rows = skips(),
                        .picked = picked_,
                        .mixture = plan_.mixture,
                        .id_origin = plan_.id_origin},
            .prefetch = budget_.prefetch()};
  }

  const Plan& plan_;
  const LoaderOptions& options_;
  const OrderSpec& order_;
  const PickedOrder& picked_;
  const order::Schedule& schedule_;
  dataset::StageMetrics& metrics_;
  dataset::Executor whole_;
  Budget budget_;
};

}  // namespace

Strategy choose_strategy(const Plan& plan, const LoaderOptions& options, const OrderSpec& order,
                         const PickedOrder& picked, const order::Schedule& schedule,
                         std::optional<int64_t> thread_share, dataset::StageMetrics& metrics) {
  return Chooser(plan, options, order, picked, schedule, thread_share, metrics).choose();
}

}  // namespace headrace::loader
