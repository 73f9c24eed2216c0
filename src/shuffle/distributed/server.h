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

/// One host's side of one distributed shuffle. It scatters its share of the blocks into buckets on
/// its disk, and serves each rank's partition of a bucket. Thread-safe.
///
/// Its share follows from the list of hosts in each request. So when a host is lost, the others
/// scatter its blocks as soon as they are asked for the next bucket.
class ShuffleServer {
 public:
  /// `pipeline` must be the one that the ranks made from the same `spec`.
  ShuffleServer(dataset::ScanPipeline pipeline, const ShuffleSpec& spec, std::string agent);

  /// Fills in `reply`, and returns the requested partition if it is ready. Throws what a scatter
  /// threw.
  Buffer answer(const HostRequest& request, HostReply& reply);

  [[nodiscard]] double idle_seconds() const { return clock_.seconds() - asked_at_; }

 private:
  using Files = std::vector<std::shared_ptr<const BucketFile>>;

  /// One scatter of some of `parts_`, on a thread of its own. It is `early` if no rank has asked
  /// for its epoch yet.
  struct Run {
    std::vector<size_t> parts;
    int64_t first_bucket;
    bool early;
    std::shared_ptr<const BucketFile> file;
    std::exception_ptr failure;
    ThreadGroup thread;
  };
  using Runs = std::vector<std::shared_ptr<Run>>;

  /// One bucket, split into a partition for each rank.
  struct Split {
    int64_t epoch;
    int64_t bucket;
    Files files;
    std::mutex making;
    std::vector<Buffer> partitions;
  };

  // The caller of these must hold `mutex_`.
  void follow(const HostRequest& request, Runs& unwanted);
  void start_missing(const HostRequest& request, int64_t epoch, int64_t first_bucket, bool early);
  [[nodiscard]] bool scatters(int64_t epoch) const;
  Files finished_files(int64_t epoch, int64_t bucket, Runs& unwanted);
  std::shared_ptr<Split> split_for(const HostRequest& request, Files files);

  void scatter(Run& run, int64_t epoch, const BucketLayout& layout);
  Buffer partition_of(Split& split, const HostRequest& request, int64_t own_rows) const;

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
  HostRequest group_;  ///< The hosts and schedule of the latest request.
  std::vector<size_t> own_parts_;
  int64_t own_rows_ = 0;
  int64_t own_ranks_ = 1;
  std::map<int64_t, int64_t> epoch_of_rank_;
  std::deque<std::shared_ptr<Split>> splits_;
  /// The key is the epoch. This member is last, because its threads use all the others.
  std::map<int64_t, Runs> runs_;
};

}  // namespace headrace::shuffle
