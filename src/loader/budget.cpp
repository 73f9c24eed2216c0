#include "loader/budget.h"

#include <algorithm>
#include <bit>

#include "core/fail.h"
#include "core/host.h"
#include "headrace/byte_size.h"
#include "loader/rank_info.h"

namespace headrace::loader {
namespace {

/// A `for` loop holds one batch while it asks for the next, and then both for a moment.
constexpr int64_t kBatchesHeld = 2;

/// Each row also needs its id, its source index and a pointer to its record.
constexpr int64_t kRowOverhead = 24;

int64_t rounding_of(const dataset::Executor& executor, int64_t batch_rows) {
  uint64_t added = 0;
  for (const dataset::NodePtr& node : executor.outputs()) {
    if (node->field.ragged()) continue;
    const auto bytes = static_cast<uint64_t>(batch_rows * node->field.row_bytes());
    added += std::bit_ceil(bytes) - bytes;
  }
  return static_cast<int64_t>(added);
}

}  // namespace

Budget::Budget(const LoaderOptions& options, const dataset::Executor& executor,
               const order::Schedule& schedule, std::optional<int64_t> thread_share)
    : total_bytes_(options.memory_bytes.value_or(usable_memory_bytes() / 2)),
      ranks_on_host_(ranks_on_host(schedule.world_size)),
      sharing_ranks_(options.memory_bytes ? 1 : ranks_on_host_),
      batch_rows_(schedule.slice_rows()),
      batch_bytes_(schedule.slice_rows() *
                   (dataset::row_bytes_of(executor.outputs()) + int64_t{sizeof(int64_t)})),
      rounding_bytes_(options.allocator ? rounding_of(executor, schedule.slice_rows()) : 0),
      shared_threads_(static_cast<int>(options.threads.value_or(usable_cpus()))),
      depth_is_fixed_(options.prefetch.has_value()),
      threads_are_fixed_(options.threads.has_value()) {
  const int64_t row_bytes = executor.working_bytes() + kRowOverhead;
  chunk_rows_ =
      std::clamp<int64_t>(384 * kKiB / row_bytes, 1, std::min<int64_t>(batch_rows_, 8192));
  // Sharing a batch that is little more than a chunk costs the threads more than it saves.
  if (batch_rows_ <= 3 * chunk_rows_ / 2 && executor.wanted_threads() == 0)
    chunk_rows_ = batch_rows_;
  prefetch_.thread_pool_bytes = 2 * chunk_rows_ * row_bytes;
  const int64_t share = std::min(thread_share.value_or(cpus_as_one_of(ranks_on_host_)),
                                 total_bytes_ / 8 / prefetch_.thread_pool_bytes);
  const int64_t waiting =
      std::min(executor.wanted_threads(), total_bytes_ / 2 / prefetch_.thread_pool_bytes);
  prefetch_.threads =
      static_cast<int>(options.threads.value_or(std::max({share, waiting, int64_t{1}})));
  prefetch_.depth = options.prefetch.value_or(default_depth());
}

/// A short queue of batches stays in the CPU's cache, but it must hold enough chunks for all
/// threads.
int64_t Budget::default_depth() const {
  const int64_t chunks = divide_up(batch_rows_, chunk_rows_);
  const int64_t wanted = std::max(std::clamp<int64_t>(16 * kMiB / batch_bytes_, 2, 64),
                                  1 + divide_up(int64_t{2} * prefetch_.threads, chunks));
  const int64_t affordable =
      std::max<int64_t>((total_bytes_ / 4 / (batch_bytes_ + rounding_bytes_)) - kBatchesHeld, 1);
  return std::min(wanted, affordable);
}

void Budget::limit_depth(int64_t batches) {
  if (!depth_is_fixed_) prefetch_.depth = std::min(prefetch_.depth, batches);
}

void Budget::wait_for_network() {
  constexpr int64_t kRequests = 64;
  prefetch_.thread_pool_bytes = (prefetch_.thread_pool_bytes / chunk_rows_) + (256 * kKiB);
  chunk_rows_ = 1;
  const int64_t affordable = std::min(total_bytes_ / 4 / prefetch_.thread_pool_bytes, kRequests);
  if (!threads_are_fixed_)
    prefetch_.threads = std::max(prefetch_.threads, static_cast<int>(affordable));
  if (!depth_is_fixed_) prefetch_.depth = default_depth();
}

int64_t Budget::batch_pool_bytes() const {
  // The pool rounds sizes up by as much as a sixteenth.
  const int64_t rounding = std::max(batch_bytes_ / 16, affords_allocator_ ? rounding_bytes_ : 0);
  return (prefetch_.depth + kBatchesHeld) * (batch_bytes_ + rounding + kKiB);
}

Prefetcher::Settings Budget::prefetch() const {
  Prefetcher::Settings settings = prefetch_;
  // With memory to spare, cells that are larger than estimated need not shorten the queue.
  settings.ready_cell_bytes = std::max(batch_pool_bytes(), total_bytes_ / 16);
  return settings;
}

int64_t Budget::taken_bytes() const {
  return stored_bytes_ + batch_pool_bytes() + (prefetch_.threads * prefetch_.thread_pool_bytes);
}

int64_t Budget::enough_bytes(const std::function<int64_t(int64_t)>& need) const {
  int64_t enough = total_bytes_;
  while (enough < taken_bytes() + need(enough) && enough < int64_t{1} << 61) {
    enough += (enough / 32) + kKiB;
  }
  return enough;
}

void Budget::require(const std::function<int64_t(int64_t)>& need, std::string_view purpose,
                     std::string_view alternative) {
  const int64_t bytes = need(total_bytes_);
  if (bytes > provider_bytes() && !depth_is_fixed_) prefetch_.depth = 1;
  if (bytes > provider_bytes() && !threads_are_fixed_) prefetch_.threads = 1;
  if (bytes > provider_bytes()) affords_allocator_ = false;
  if (bytes <= provider_bytes()) return;
  const int64_t enough = enough_bytes(need);
  const std::string rows =
      bytes > 0 ? fmt::format("{} takes {}, and ", purpose, format_bytes(need(enough))) : "";
  fail<BudgetError>(
      "the memory budget of {} is too small: {}{} batches take {}. Pass memory='{}' "
      "or more, or {}",
      format_bytes(total_bytes_), rows, prefetch_.depth + kBatchesHeld,
      format_bytes(batch_pool_bytes()), format_bytes(enough),
      taken_bytes() > bytes ? "lower the batch size or prefetch" : alternative);
}

}  // namespace headrace::loader
