#include "report/checkpoints.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "order/mix_cursor.h"
#include "report/layout.h"
#include "train/checkpoint/checkpoint_files.h"

namespace headrace::report {
namespace {

std::string role_of(const std::string& name, const RunSummary& run) {
  if (name == run.best_checkpoint)
    return name == run.latest_checkpoint ? "best and latest" : "best";
  return name == run.latest_checkpoint ? "latest" : "";
}

Html mix_table(const std::string& loader, const Cursor& cursor, int64_t steps) {
  const std::vector<int64_t> taken = order::rows_taken(cursor);
  const int64_t all_rows = std::reduce(taken.begin(), taken.end());
  if (all_rows == 0) return {};
  const MixState& mix = cursor.mix;
  // The stage of the last row that was given.
  const size_t stage = std::ranges::count_if(mix.stages | std::views::drop(1),
                                             [&](int64_t first) { return first < all_rows; });
  double all_weights = 0;
  for (const MixedSource& source : mix.sources)
    all_weights += static_cast<double>(source.weights[stage]);
  Html rows;
  for (size_t i = 0; i < std::min(taken.size(), kMaxTableRows); ++i) {
    const MixedSource& source = mix.sources[i];
    const auto given = static_cast<double>(taken[i]);
    const double percent = 100 * given / static_cast<double>(all_rows);
    rows += markup(
        R"(<tr><td>{}<td>{}<td><meter max="100" value="{:.1f}"></meter>{:.1f}%<td>{:.1f}%<td>{:.2f})",
        source.name, taken[i], percent, percent,
        100 * static_cast<double>(source.weights[stage]) / all_weights,
        given / static_cast<double>(std::max<int64_t>(source.rows, 1)));
  }
  return markup(
      "<p>Loader '{}' had given {} rows by the latest checkpoint, at step {}.</p>{}{}", loader,
      all_rows, steps,
      table("mix-" + loader, {"source", "rows", "share", "weight at that step", "passes"}, rows),
      left_out(taken.size(), kMaxTableRows, "the first"));
}

/// A function that does not attach has its batches for steps.
int64_t steps_of(const train::Checkpoint& checkpoint) {
  return checkpoint.attached ? checkpoint.state.version.steps : checkpoint.state.batches;
}

}  // namespace

Html checkpoint_table(const RunSummary& run) {
  if (run.checkpoints.empty()) return {};
  Html rows;
  for (const auto& [name, checkpoint] :
       run.checkpoints | std::views::reverse | std::views::take(kMaxTableRows)) {
    rows += markup("<tr><td>{}<td>{}<td>{}<td>{}/{}", role_of(name, run), steps_of(checkpoint),
                   run.metric ? value_in(checkpoint.metrics, *run.metric) : Html(), run.path,
                   train::checkpoint_path(name));
  }
  Html html = table("checkpoints", {"checkpoint", "step", run.metric.value_or(""), "folder"}, rows);
  html += left_out(run.checkpoints.size(), kMaxTableRows, "the latest");
  if (!run.metric)
    return html += markup(
               R"(<p class="soft">To keep the best checkpoint, give fit a metric and a mode.</p>)");
  return html += markup(
             R"(<p class="soft">The best checkpoint has the {} {} of any report that has a checkpoint. The earliest wins a tie.</p>)",
             run.mode == Mode::kMin ? "lowest" : "highest", *run.metric);
}

Html mix_tables(const RunSummary& run) {
  if (!run.latest_checkpoint) return {};
  const train::Checkpoint& latest = run.checkpoints.at(*run.latest_checkpoint);
  Html tables;
  for (const auto& [name, loader] : latest.state.loaders) {
    if (!loader.cursor.mix.sources.empty())
      tables += mix_table(name, loader.cursor, steps_of(latest));
  }
  return tables;
}

}  // namespace headrace::report
