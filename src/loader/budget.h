#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "dataset/executor.h"
#include "headrace/loader_options.h"
#include "loader/prefetcher.h"

namespace headrace::loader {

/// How a loader's memory and CPUs are shared out between making batches and supplying rows.
class Budget {
 public:
  /// `executor` makes batches of up to `batch_rows` rows.
  /// `thread_share` is what a job gives this rank, if it is in one.
  Budget(const LoaderOptions& options, const dataset::Executor& executor, int64_t batch_rows,
         std::optional<int64_t> thread_share);

  [[nodiscard]] int64_t piece_rows() const { return piece_rows_; }
  [[nodiscard]] int64_t batch_pool_bytes() const;
  [[nodiscard]] const Prefetcher::Settings& prefetch() const { return prefetch_; }

  [[nodiscard]] int64_t total_bytes() const { return total_bytes_; }
  [[nodiscard]] dataset::Resources resources() const {
    return {supply_bytes(), supply_bytes() / sharing_ranks_, prefetch_.threads, shared_threads_};
  }

  /// What batches and earlier stores leave for the rows. May be negative.
  [[nodiscard]] int64_t supply_bytes() const { return total_bytes_ - taken_bytes(); }
  [[nodiscard]] int64_t stored_bytes() const { return stored_bytes_; }
  void set_stored_bytes(int64_t bytes) { stored_bytes_ = bytes; }

  /// The least total, from this one up, that leaves the supply `need(total)`.
  [[nodiscard]] int64_t enough_bytes(const std::function<int64_t(int64_t total)>& need) const;

  /// Makes `need(total)` available to the supply, with less prefetch if that was left to us. Else
  /// throws a BudgetError that says what `memory` would do for `purpose`, or what else would.
  void require(const std::function<int64_t(int64_t total)>& need, std::string_view purpose,
               std::string_view alternative);
  void require(int64_t bytes, std::string_view purpose, std::string_view alternative) {
    require([bytes](int64_t /*total*/) { return bytes; }, purpose, alternative);
  }

 private:
  [[nodiscard]] int64_t taken_bytes() const;

  int64_t total_bytes_;
  int64_t sharing_ranks_;  ///< The default budget is the host's, which holds shared rows once.
  int64_t batch_bytes_;
  int64_t piece_rows_;
  int64_t stored_bytes_ = 0;
  int shared_threads_;
  bool depth_is_fixed_;
  bool threads_are_fixed_;
  Prefetcher::Settings prefetch_{};
};

}  // namespace headrace::loader
