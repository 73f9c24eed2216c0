#include "loader/check_options.h"

#include "core/fail.h"
#include "core/require.h"
#include "dataset/mix/mixture.h"
#include "dataset/plan.h"
#include "loader/picked/picked_order.h"
#include "loader/rank_info.h"
#include "order/epoch_order.h"

namespace headrace::loader {
namespace {

void check_range(std::string_view name, std::optional<int64_t> value, int64_t min, int64_t max) {
  if (value) require_at_least(name, *value, min);
  if (value && *value > max) {
    fail<ArgumentError>("{} must be at most {}, not {}", name, max, *value);
  }
}

constexpr int64_t kMaxRows = int64_t{1} << 40;
constexpr int64_t kMaxRanks = int64_t{1} << 20;

void check_ramp(const std::vector<RampStage>& ramp) {
  for (size_t i = 0; i < ramp.size(); ++i) {
    check_global_batch_size(ramp[i].global_batch_size);
    if (i == 0 ? ramp[i].position == 0 : ramp[i].position > ramp[i - 1].position) continue;
    fail<ArgumentError>("the positions of a ramp must start at 0 and rise, but one is {}",
                        ramp[i].position);
  }
}

}  // namespace

void check_global_batch_size(int64_t rows) {
  check_range("global_batch_size", rows, 1, kMaxRows);
}

void check_ranks_per_slice(int64_t ranks) {
  check_range("ranks_per_slice", ranks, 1, kMaxRanks);
}

Cursor check_options(const Dataset& dataset, const LoaderOptions& options) {
  if (options.global_batch_size && !options.ramp.empty())
    fail<ArgumentError>("give either global_batch_size or a ramp, not both");
  check_ramp(options.ramp);
  if (options.batch_size.has_value() == (options.global_batch_size || !options.ramp.empty())) {
    fail<ArgumentError>("give either batch_size (rows per rank) or global_batch_size{}",
                        options.batch_size ? ", not both" : "");
  }
  constexpr int64_t kNoLimit = int64_t{1} << 62;
  check_range("batch_size", options.batch_size, 1, kMaxRows);
  check_range("global_batch_size", options.global_batch_size, 1, kMaxRows);
  check_range("lanes", options.lanes, 1, 65536);
  check_range("window_rows", options.window_rows, 1, kMaxRows);
  check_range("rank", options.rank, 0, kMaxRanks);
  check_range("world_size", options.world_size, 1, kMaxRanks);
  check_ranks_per_slice(options.ranks_per_slice);
  check_range("threads", options.threads, 1, 1024);
  check_range("prefetch", options.prefetch, 0, 65536);
  check_range("memory", options.memory_bytes, 1, kNoLimit);
  check_range("buckets", options.buckets, 1, 1 << 20);
  check_range("epochs_ahead", options.epochs_ahead, 0, 1024);
  check_range("epochs", options.epochs, 1, kNoLimit);
  check_range("max_errors", options.max_errors, 0, kNoLimit);
  if (options.rank && options.world_size) resolve_rank_info(options, std::nullopt);
  if (options.world_size) check_whole_slices(options, *options.world_size);

  const Plan& plan = *dataset.plan();
  const formats::Manifest& manifest = plan.source->manifest();
  const Schema schema = dataset.schema();
  if (schema.empty()) fail<ArgumentError>("'{}' has no columns", manifest.title);
  for (const Field& field : schema) {
    if (field.kind != Kind::kUnsupported) continue;
    fail<ArgumentError>(
        "column '{}' of '{}' has the type {}, which cannot be read; leave it out "
        "with select()",
        field.name, manifest.title, field.stored_type);
  }
  if (options.group_by_length) check_length_column(plan, *options.group_by_length);
  const int64_t lanes = options.lanes.value_or(0);
  const int64_t window_rows = options.window_rows.value_or(0);
  Cursor start = plan.mixture
                     ? plan.mixture->first_cursor(options.shuffle, options.seed, lanes, window_rows)
                     : Cursor{.order = order::resolve_order(options.shuffle, options.seed, lanes,
                                                            window_rows, manifest.row_bytes),
                              .rows = manifest.rows()};
  start.global_batch_size = options.ramp.empty() ? options.global_batch_size.value_or(0)
                                                 : options.ramp.front().global_batch_size;
  start.fingerprint = manifest.fingerprint;
  start.length_groups.column = options.group_by_length.value_or("");
  return start;
}

}  // namespace headrace::loader
