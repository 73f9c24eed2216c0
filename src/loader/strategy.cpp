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

namespace headrace {
namespace {

/// Below this, keeping all rows on each host costs less than any exchange.
constexpr int64_t kLeastSharedBytes = 32 * kMiB;

std::vector<int> first_columns(size_t count) {
  std::vector<int> columns(count);
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

class Chooser {
 public:
  Chooser(const Plan& plan, const LoaderOptions& options, const OrderSpec& order,
          const Schedule& schedule, std::optional<int64_t> thread_share, Meter& meter)
      : plan_(plan),
        options_(options),
        order_(order),
        schedule_(schedule),
        meter_(meter),
        whole_(Program::whole(plan.columns)),
        budget_(options, whole_, schedule.slice_rows(), thread_share) {}

  Strategy choose() {
    Input input = open_input(plan_, whole_);
    const Manifest& manifest = input.source->manifest();
    if (manifest.random_access && !manifest.remote) {
      budget_.require(0, "", "");
      const char* name = input.stored ? "row store" : "direct";
      const Program program = input.reasons ? whole_.reading_reasons() : whole_;
      return direct(name, std::move(input), program);
    }
    auto [late, feed] = CutPlan(plan_, std::move(input), skips(), order_.seed);
    if (reads_ahead(manifest, order_.shuffle))
      return strategy("read ahead", read_ahead(std::move(feed)), late);
    const bool global = order_.shuffle == Shuffle::kGlobal;
    std::optional<ClusterShuffle> cluster = global ? cluster_shuffle(feed) : std::nullopt;
    auto stored =
        (global && !cluster) || options_.keep_rows ? store_if_it_fits(feed) : std::nullopt;
    if (stored && stored->source->manifest().random_access) {
      return direct("row store", std::move(*stored), late);
    }
    if (!global) return strategy("stream", stream(std::move(feed)), late);
    const char* const name = cluster ? "cluster scatter" : "scatter";
    return strategy(name, scatter(std::move(feed), cluster), late);
  }

 private:
  Strategy direct(std::string name, Input input, const Program& program) {
    const bool only_copies = !program.finds_bad_rows() && program.wanted_threads() == 0 &&
                             std::ranges::none_of(plan_.columns, [](const NodePtr& node) {
                               return node->field.ragged();
                             });
    const bool in_memory = input.stored
                               ? budget_.stored_bytes() > 0
                               : std::holds_alternative<recipe::FromArrays>(plan_.recipe.reader);
    Strategy chosen = strategy(std::move(name), direct_supplier(std::move(input), meter_), program);
    chosen.prefetch.brief = only_copies && in_memory && chosen.prefetch.threads > 1 &&
                            schedule_.slice_rows() <= budget_.piece_rows();
    // A few such batches stay in the CPU's cache, and more would gain nothing.
    if (chosen.prefetch.brief && !options_.prefetch) {
      chosen.prefetch.depth = std::min<int64_t>(chosen.prefetch.depth, 12);
    }
    return chosen;
  }

  std::unique_ptr<Supplier> read_ahead(Feed feed) {
    budget_.require(least_read_ahead_bytes(feed, schedule_), "fetching one step's files",
                    "lower the batch size");
    return read_ahead_supplier(std::move(feed), schedule_, budget_.resources(), meter_);
  }

  std::unique_ptr<Supplier> stream(Feed feed) {
    const bool windows = order_.shuffle == Shuffle::kWindow;
    const int64_t least = least_stream_bytes(feed, schedule_, order_);
    budget_.require(least,
                    windows ? fmt::format("streaming {} lanes in windows of {} rows", order_.lanes,
                                          order_.window_rows)
                            : "streaming the rows",
                    windows && least > 2 * feed.reader_bytes ? "lower window_rows or lanes"
                                                             : "select fewer columns");
    warn_of_amplified_reads();
    return stream_supplier(std::move(feed), schedule_, order_, budget_.resources(), meter_);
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

  std::optional<Input> store_if_it_fits(const Feed& feed) {
    if (options_.buckets || feed.input.stored ||
        store_bytes(feed) + feed.reader_bytes > budget_.supply_bytes()) {
      return std::nullopt;
    }
    try {
      return Input{store(feed), first_columns(feed.program.outputs().size()), true};
    } catch (const NoSpaceError&) {
      return std::nullopt;  // Ragged rows can turn out larger than their footers suggest.
    }
  }

  /// Nothing where every host had better read all rows itself, or must.
  [[nodiscard]] std::optional<ClusterShuffle> cluster_shuffle(const Feed& feed) const {
    const std::vector<int64_t>& ranks = options_.hosts.ranks;
    const bool in_memory = std::holds_alternative<recipe::FromArrow>(plan_.recipe.reader);
    const bool small = !options_.buckets && store_bytes(feed) < kLeastSharedBytes;
    if (ranks.size() < 2 ||
        std::accumulate(ranks.begin(), ranks.end(), int64_t{0}) != schedule_.world_size ||
        feed.input.stored || in_memory || small) {
      return std::nullopt;
    }
    try {
      return ClusterShuffle{options_.hosts, recipe::encode(plan_.recipe), skips()};
    } catch (const ArgumentError&) {
      return std::nullopt;  // It maps a function that cannot leave this process.
    }
  }

  std::unique_ptr<Supplier> scatter(Feed feed, const std::optional<ClusterShuffle>& cluster) {
    const auto options_for = [&](int64_t total) {
      // All hosts must cut the same buckets, whatever memory each has.
      if (cluster && !options_.memory_bytes) total = 16 * kGiB;
      return ScatterOptions{options_.scratch, options_.buckets, options_.epochs_ahead, total,
                            cluster};
    };
    budget_.require(
        [&](int64_t total) { return least_scatter_bytes(feed, schedule_, options_for(total)); },
        "a global shuffle on disk",
        options_.buckets ? "leave buckets to its default" : "select fewer columns");
    Resources resources = budget_.resources();
    if (cluster)
      resources.shared_threads = resources.threads;  // Its host counts them for each rank.
    return scatter_supplier(std::move(feed), schedule_, options_for(budget_.total_bytes()),
                            resources, meter_);
  }

  /// The source of `program`'s inputs: the files, or what `cache()` made of them.
  Input open_input(const Plan& plan, const Program& program) {
    std::vector<int> wanted = program.source_columns();
    if (!plan.cached) return {plan.source, wanted};
    // In a fixed order, so that loaders which want the same columns share a store.
    std::vector<int> sorted = wanted;
    std::ranges::sort(sorted);
    std::vector<NodePtr> nodes;
    nodes.reserve(sorted.size());
    for (const int column : sorted) nodes.push_back(plan.cached->columns[column]);
    for (int& column : wanted) {
      column = static_cast<int>(std::ranges::lower_bound(sorted, column) - sorted.begin());
    }
    Program upstream = Program::whole(std::move(nodes));
    Input input = open_input(*plan.cached, upstream);
    const Feed feed = make_feed(std::move(input), std::move(upstream), skips(), order_.seed);
    budget_.require(feed.reader_bytes, "reading the files", "select fewer columns");
    std::shared_ptr<const Source> source = store(feed);
    for (const auto& view : plan.views) source = view(source);
    if (feed.program.writes_reasons()) wanted.push_back(static_cast<int>(sorted.size()));
    return {source, wanted, true, feed.program.writes_reasons()};
  }

  [[nodiscard]] bool skips() const { return options_.on_error == OnError::kSkip; }

  std::shared_ptr<const Source> store(const Feed& feed) {
    RowStore rows = open_row_store(feed, budget_.resources(), meter_);
    budget_.set_stored_bytes(budget_.stored_bytes() + rows.mapped_bytes);
    return std::move(rows.source);
  }

  Strategy strategy(std::string name, std::unique_ptr<Supplier> supplier, Program program) const {
    return {.name = std::move(name),
            .supplier = std::move(supplier),
            .stored_bytes = budget_.stored_bytes(),
            .recipe = {.program = std::move(program),
                       .schema = std::make_shared<const Schema>(schema_of(plan_.columns)),
                       .source = plan_.source,
                       .pool = BufferPool(budget_.batch_pool_bytes()),
                       .piece_rows = budget_.piece_rows(),
                       .skip_bad_rows = skips()},
            .prefetch = budget_.prefetch()};
  }

  const Plan& plan_;
  const LoaderOptions& options_;
  const OrderSpec& order_;
  const Schedule& schedule_;
  Meter& meter_;
  Program whole_;
  Budget budget_;
};

}  // namespace

bool reads_ahead(const Manifest& manifest, Shuffle shuffle) {
  constexpr int64_t kFewRows = 8;
  return manifest.random_access &&
         (shuffle == Shuffle::kGlobal || manifest.rows() < kFewRows * manifest.blocks());
}

Strategy choose_strategy(const Plan& plan, const LoaderOptions& options, const OrderSpec& order,
                         const Schedule& schedule, std::optional<int64_t> thread_share,
                         Meter& meter) {
  return Chooser(plan, options, order, schedule, thread_share, meter).choose();
}

}  // namespace headrace
