#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "dataset/executor.h"
#include "headrace/loader_options.h"
#include "loader/prefetcher.h"
#include "order/schedule.h"

namespace headrace::loader {

/// Divides a loader's memory and CPUs between making batches and providing rows.
class Budget {
 public:
  /// `executor` makes this rank's batches of `schedule`. `thread_share` is the number of threads
  /// that a training job gives this rank, if the loader runs in one.
  Budget(const LoaderOptions& options, const dataset::Executor& executor,
         const order::Schedule& schedule, std::optional<int64_t> thread_share);

  [[nodiscard]] int64_t chunk_rows() const { return chunk_rows_; }
  [[nodiscard]] int64_t batch_pool_bytes() const;
  [[nodiscard]] bool affords_allocator() const { return affords_allocator_; }
  [[nodiscard]] Prefetcher::Settings prefetch() const;

  [[nodiscard]] int64_t total_bytes() const { return total_bytes_; }
  [[nodiscard]] dataset::Resources resources() const {
    return {provider_bytes(), provider_bytes() / sharing_ranks_, prefetch_.threads,
            shared_threads_};
  }

  /// The memory that batches and earlier row stores leave for the `RowProvider`. It may be
  /// negative.
  [[nodiscard]] int64_t provider_bytes() const { return total_bytes_ - taken_bytes(); }
  [[nodiscard]] int64_t stored_bytes() const { return stored_bytes_; }
  void set_stored_bytes(int64_t bytes) { stored_bytes_ = bytes; }

  // These two leave what the user has set.
  void limit_depth(int64_t batches);
  void wait_for_network();  ///< Makes each row a chunk, and has many threads fetch them.

  /// Returns the smallest total budget, from the current one up, that leaves `need(total)` bytes
  /// for the `RowProvider`.
  [[nodiscard]] int64_t enough_bytes(const std::function<int64_t(int64_t total)>& need) const;

  /// Makes `need(total)` bytes available to the `RowProvider`, by lowering `prefetch` and `threads`
  /// unless the user set them, and then by doing without the `allocator`. If that is not enough, it
  /// throws a BudgetError that gives the `memory` which `purpose` needs, and suggests
  /// `alternative`.
  void require(const std::function<int64_t(int64_t total)>& need, std::string_view purpose,
               std::string_view alternative);
  void require(int64_t bytes, std::string_view purpose, std::string_view alternative) {
    require([bytes](int64_t /*total*/) { return bytes; }, purpose, alternative);
  }

 private:
  [[nodiscard]] int64_t taken_bytes() const;
  [[nodiscard]] int64_t default_depth() const;

  int64_t total_bytes_;
  int64_t ranks_on_host_;
  /// The ranks that share the budget. The default budget is the whole host's, which holds shared
  /// rows only once.
  int64_t sharing_ranks_;
  int64_t batch_rows_;
  int64_t batch_bytes_;
  int64_t rounding_bytes_;  ///< What the options' allocator adds to each batch.
  bool affords_allocator_ = true;
  int64_t chunk_rows_;
  int64_t stored_bytes_ = 0;
  int shared_threads_;
  bool depth_is_fixed_;
  bool threads_are_fixed_;
  Prefetcher::Settings prefetch_{};
};

}  // namespace headrace::loader
