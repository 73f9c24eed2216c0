#include "loader/advice.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/host.h"
#include "loader/candidates.h"

namespace headrace::loader {
namespace {

bool uses(const LoaderStats& stats, StrategyKind kind) {
  return stats.strategy == name_of(kind);
}

/// Whether image files are decoded for each batch. Only a mapped function also takes bytes then.
bool decodes_files(const std::vector<dataset::NodePtr>& nodes) {
  return std::ranges::any_of(nodes, [](const dataset::NodePtr& node) {
    return node->transform && node->after_shuffle &&
           (std::ranges::any_of(
                node->inputs,
                [](const dataset::NodePtr& input) { return input->field.kind == Kind::kBytes; }) ||
            decodes_files(node->inputs));
  });
}

std::string against_decoding(const Plan& plan) {
  const dataset::Executor executor = dataset::Executor::whole(plan.columns);
  if (executor.calls_function()) {
    return "the transforms and your mapped function take the most time: raise map's processes= (or "
           "from_torch's), or put cache() after what is not random";
  }
  // Apart from a function, only a transform that waits for a network wants threads.
  if (executor.wanted_threads() > 0) {
    return "fetching remote files and transforming them takes the most time: put cache() after "
           "load_files() to fetch them once";
  }
  if (decodes_files(plan.columns)) {
    return "decoding images takes the most time: decode them once with "
           "decode_image(column).cache(), and put the random steps after that";
  }
  return "the transforms take the most time: make the output smaller, or give the loader more CPUs";
}

std::string against_reading(const Plan& plan) {
  if (plan.open_stores) {
    return "reading the cache from disk takes the most time: raise memory= until it fits";
  }
  return fmt::format(
      "{} takes the most time: add cache() to do it once, or select() fewer columns",
      plan.source->manifest().remote ? "fetching remote files" : "reading the files");
}

std::string against_shuffling(const LoaderStats& stats) {
  if (uses(stats, StrategyKind::kScatter) || uses(stats, StrategyKind::kClusterScatter)) {
    return "the shuffle on disk takes the most time: raise memory= until the rows fit, put "
           "scratch= on a faster disk, or use shuffle='window'";
  }
  return "gathering rows takes the most time: raise the batch size, cast() to narrower types, or "
         "give the loader more CPUs";
}

/// Returns nothing unless a lane for each rank would save much of a stream's reading.
std::string against_repeated_reads(const LoaderStats& stats, const LoaderOptions& options,
                                   const order::Schedule& schedule) {
  if (!uses(stats, StrategyKind::kStream) || options.lanes || options.shuffle == Shuffle::kWindow)
    return {};
  order::Schedule with_lanes = schedule;
  with_lanes.lanes = schedule.slices();
  if (schedule.read_amplification() < 1.5 * with_lanes.read_amplification()) return {};
  const bool divides = schedule.global_batch_size % schedule.slices() == 0;
  return fmt::format(
      "each of the {3} ranks reads rows that others need: pass lanes={0}{2} so that a rank reads "
      "only its share{1}, and keep that number when you resume",
      schedule.slices(),
      options.shuffle == Shuffle::kNone ? ", if batches need not be in file order" : "",
      divides ? "" : ", with a global batch that is a multiple of it,", schedule.world_size);
}

/// Returns nothing if no setting explains a long wait for the first batch.
std::string against_slow_start(const Plan& plan, const LoaderOptions& options) {
  if (plan.open_stores) return "most of the wait was for cache(), which later runs find ready";
  if (options.shuffle != Shuffle::kGlobal || plan.source->manifest().random_access) return {};
  return "a global shuffle reads all rows before the first batch: shuffle='window' starts at once";
}

std::string remedy(const LoaderStats& stats, const TimeUse& startup, const Plan& plan,
                   const LoaderOptions& options, const order::Schedule& schedule) {
  static const int cpus = usable_cpus();
  if (stats.time.read >= stats.time.decode) {
    if (std::string lanes = against_repeated_reads(stats, options, schedule); !lanes.empty())
      return lanes;
  }
  if (stats.prefetch == 0) {
    return options.prefetch == 0 ? "no batch is made ahead: raise prefetch="
                                 : "there is no room to make a batch ahead: raise memory=";
  }
  if (options.threads && *options.threads < cpus) {
    return fmt::format("the loader uses {} of {} CPUs: raise threads=", *options.threads, cpus);
  }
  // A row store is built once, and so is not what later batches wait for.
  // Nor is the start of map's processes, which counts as decoding.
  const TimeUse once =
      uses(stats, StrategyKind::kRowStore) ? startup : TimeUse{.decode = startup.decode};
  const TimeUse time = stats.time - once;
  if (time.decode >= std::max(time.read, time.shuffle)) return against_decoding(plan);
  return time.read >= time.shuffle ? against_reading(plan) : against_shuffling(stats);
}

}  // namespace

bool is_costly_to_reread(const Plan& plan, const order::Schedule& schedule) {
  return plan.source->manifest().row_bytes * schedule.rows > 64 * kMiB;
}

TimeUse time_use_of(const LoaderStats& stats, const dataset::StageMetrics& metrics) {
  const auto of = [&](Stage stage) { return stats.stage_seconds[static_cast<size_t>(stage)]; };
  TimeUse time{.read = std::max(of(Stage::kRead) - metrics.early_decode_seconds, 0.0),
               .decode = of(Stage::kTransform) + metrics.early_decode_seconds,
               .shuffle = of(Stage::kScatter) + of(Stage::kPlace),
               .wait = stats.wait_seconds,
               .trainer = stats.time.trainer};
  // Straight from the files, gathering a row is reading it.
  (uses(stats, StrategyKind::kDirect) ? time.read : time.shuffle) +=
      std::max(of(Stage::kGather) - metrics.stalled_seconds, 0.0);
  return time;
}

std::string advise(const LoaderStats& stats, const TimeUse& startup, const Plan& plan,
                   const LoaderOptions& options, const order::Schedule& schedule) {
  const bool mostly_start = startup.wait > stats.time.wait / 2;
  if (stats.time.data_bound()) {
    std::string cure = mostly_start ? against_slow_start(plan, options) : "";
    const TimeUse later = stats.time - startup;
    if (cure.empty() && (mostly_start ? later.data_bound() : later.wait_share() > 0.1))
      cure = remedy(stats, startup, plan, options, schedule);
    if (!cure.empty()) return "data is the bottleneck; " + cure;
  }
  // Repeated reads take CPUs from the trainers even if no rank waits.
  std::string lanes =
      is_costly_to_reread(plan, schedule) ? against_repeated_reads(stats, options, schedule) : "";
  if (!lanes.empty() || !stats.time.data_bound()) return lanes;
  return fmt::format(
      "the loader took {:.2f} s to start; after its first batch there was little wait",
      startup.wait);
}

}  // namespace headrace::loader
