#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "headrace/context.h"
#include "headrace/loader.h"

namespace headrace {

/// Lets a `Context` drive a loader. Make it once in a worker, and use it in every attempt.
inline std::shared_ptr<BatchStream> batches_of(Loader loader, bool same_in_all_trials = false) {
  class Stream : public BatchStream {
   public:
    Stream(Loader loader, bool same)
        : loader_(std::move(loader)), first_(loader_.next_start()), same_(same) {
      loader_.move_to_rank(0, 1, 1);
      rank_rows_ = loader_.global_batch_size() / slices();
    }

    Cursor first(int64_t world_size) override {
      loader_.move_to_rank(0, world_size, 1);
      Cursor start = first_;
      if (start.global_batch_size == 0) start.global_batch_size = rank_rows_ * slices();
      return start;
    }
    int64_t begin(const Cursor& start, int64_t rank, int64_t world_size, int64_t threads) override {
      loader_.move_to_rank(rank, world_size, threads);
      loader_.restore(start);
      pass_ = loader_.pass();
      return loader_.world_size();
    }
    void set_ranks_per_slice(int64_t ranks) override { loader_.set_ranks_per_slice(ranks); }
    void set_hosts(const ShuffleHosts& hosts) override { loader_.set_hosts(hosts); }
    [[nodiscard]] std::string record_files() const override { return loader_.record_files(); }
    [[nodiscard]] std::string categories() const override { return loader_.categories(); }
    int64_t restrict_files(std::string_view record) override {
      const int64_t ignored = loader_.restrict_files(record);
      const int64_t epoch = first_.epoch;
      first_ = loader_.next_start();
      first_.epoch = epoch;
      return ignored;
    }
    [[nodiscard]] bool same_in_all_trials() const override { return same_; }
    std::optional<Batch> next() override { return pass_.value().next(); }
    [[nodiscard]] Cursor cursor() const override { return loader_.state(); }
    [[nodiscard]] std::pair<TimeUse, std::string> account() const override {
      const LoaderStats stats = loader_.stats();
      return {stats.time, stats.advice};
    }

   private:
    [[nodiscard]] int64_t slices() const {
      return std::max<int64_t>(loader_.world_size() / loader_.ranks_per_slice(), 1);
    }

    Loader loader_;
    Cursor first_;
    bool same_;
    int64_t rank_rows_ = 0;
    std::optional<Loader::Pass> pass_;
  };
  return std::make_shared<Stream>(std::move(loader), same_in_all_trials);
}

}  // namespace headrace
