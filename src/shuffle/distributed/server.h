#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/stopwatch.h"
#include "core/thread/cancellation.h"
#include "shuffle/distributed/messages.h"

namespace headrace::shuffle {

/// One host's part in one distributed shuffle. Which blocks are its own follows from the list of
/// hosts in each request, so when one is lost, the others scatter its blocks as they are asked for
/// the next bucket. Thread-safe.
class ShuffleServer {
 public:
  /// `pipeline` is the one that the ranks have made of `brief`.
  ShuffleServer(dataset::ScanPipeline pipeline, const ShuffleSpec& brief, std::string agent);

  /// Fills in `reply`, and gives the piece once there is one. Throws what a scatter threw.
  Buffer answer(const HostRequest& request, HostReply& reply);

  [[nodiscard]] double idle_seconds() const { return clock_.seconds() - asked_at_; }

 private:
  using Files = std::vector<std::shared_ptr<const BucketFile>>;

  /// One scatter of some parts, on a thread of its own.
  struct Run {
    std::vector<size_t> parts;
    int64_t first_bucket;
    bool early;
    std::shared_ptr<const BucketFile> file;
    std::exception_ptr failure;
    ThreadGroup thread;
  };
  using Runs = std::vector<std::shared_ptr<Run>>;

  struct Split {
    int64_t epoch;
    int64_t bucket;
    Files files;
    std::mutex making;
    std::vector<Buffer> pieces;
  };

  // These need the lock.
  void follow(const HostRequest& request, Runs& unwanted);
  void start_missing(const HostRequest& request, int64_t epoch, int64_t first_bucket, bool early);
  [[nodiscard]] bool scatters(int64_t epoch) const;
  Files finished_files(int64_t epoch, int64_t bucket, Runs& unwanted);
  std::shared_ptr<Split> split_for(const HostRequest& request, Files files);

  void scatter(Run& run, int64_t epoch, const BucketLayout& layout);
  Buffer piece_of(Split& split, const HostRequest& request, int64_t own_rows) const;

  dataset::ScanPipeline pipeline_;
  int64_t bucket_rows_;
  std::string folder_;
  std::string agent_;
  std::vector<Range> parts_;
  BufferPool pool_;
  Stopwatch clock_;
  std::atomic<double> asked_at_ = 0;

  std::mutex mutex_;
  std::condition_variable finished_;
  std::vector<StageEvent> events_;
  dataset::StageMetrics metrics_;
  HostRequest group_;  ///< The latest hosts and schedule.
  std::vector<size_t> own_parts_;
  int64_t own_rows_ = 0;
  int64_t own_ranks_ = 1;
  std::map<int64_t, int64_t> epoch_of_rank_;
  std::deque<std::shared_ptr<Split>> splits_;
  std::map<int64_t, Runs> runs_;  ///< By epoch. Last, as their threads use all above.
};

}  // namespace headrace::shuffle
