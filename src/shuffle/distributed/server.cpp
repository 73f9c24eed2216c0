#include "shuffle/distributed/server.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/fail.h"
#include "core/host.h"
#include "headrace/byte_size.h"
#include "headrace/interrupt.h"
#include "order/epoch_order.h"
#include "shuffle/distributed/block_assignment.h"
#include "shuffle/distributed/bucket_split.h"

namespace headrace::shuffle {
namespace {

/// The number of split buckets to keep. Ranks move in step, so they ask for the same few.
constexpr size_t kMaxSplits = 6;

/// An early scatter is abandoned when no rank has sent a request for this long.
constexpr double kMaxIdleSeconds = 10;

/// Returns the id ranges of the blocks. Very large blocks are cut up, so that several hosts can
/// share them.
std::vector<Range> shareable_parts(const dataset::ScanPipeline& pipeline) {
  const int64_t max_rows = divide_up(kGiB, pipeline.record_bytes);
  std::vector<Range> parts;
  for (int64_t block = 0; block < pipeline.manifest().blocks(); ++block) {
    const Range ids = pipeline.manifest().block_ids(block);
    for (int64_t first = ids.begin; first < ids.end; first += max_rows) {
      parts.push_back({first, std::min(ids.end, first + max_rows)});
    }
  }
  return parts;
}

}  // namespace

ShuffleServer::ShuffleServer(dataset::ScanPipeline pipeline, const ShuffleSpec& spec,
                             std::string agent)
    : pipeline_(std::move(pipeline)),
      bucket_rows_(spec.bucket_rows),
      folder_(scratch_folder(spec.scratch)),
      agent_(std::move(agent)),
      parts_(shareable_parts(pipeline_)),
      pool_(2 * pipeline_.bytes_of(bucket_rows_)),
      metrics_([this](const StageEvent& event) {
        const std::scoped_lock lock(mutex_);
        events_.push_back(event);
      }) {}

void ShuffleServer::follow(const HostRequest& request, Runs& unwanted) {
  order::Schedule schedule = request.schedule;
  schedule.rank = 0;
  if (request.agents != group_.agents || request.ranks != group_.ranks ||
      schedule != group_.schedule) {
    group_ = {.agents = request.agents, .ranks = request.ranks, .schedule = schedule};
    const size_t self = std::ranges::find(request.agents, agent_) - request.agents.begin();
    const std::vector<size_t> owners = assign_blocks(parts_, request.agents, request.ranks);
    own_ranks_ = request.ranks.at(self);
    own_parts_.clear();
    own_rows_ = 0;
    for (size_t part = 0; part < parts_.size(); ++part) {
      if (owners[part] != self) continue;
      own_parts_.push_back(part);
      own_rows_ += parts_[part].size();
    }
    epoch_of_rank_.clear();
    splits_.clear();
  }
  epoch_of_rank_[request.schedule.rank] = request.current_epoch;
  const int64_t oldest = std::ranges::min(epoch_of_rank_ | std::views::values);
  while (!runs_.empty() && runs_.begin()->first < oldest) {
    std::ranges::move(runs_.extract(runs_.begin()).mapped(), std::back_inserter(unwanted));
  }
  std::erase_if(splits_, [&](const auto& split) { return split->epoch < oldest; });
  // Scatter ahead one epoch at a time, and only after a bucket of the current epoch has been
  // requested.
  for (int64_t epoch = oldest; epoch < oldest + request.epochs_ahead; ++epoch) {
    if (!runs_.contains(epoch) || scatters(epoch) || request.current_epoch != oldest) break;
    start_missing(request, epoch + 1, 0, /*early=*/true);
  }
}

void ShuffleServer::start_missing(const HostRequest& request, int64_t epoch, int64_t first_bucket,
                                  bool early) {
  Runs& runs = runs_[epoch];
  const int64_t request_bucket = early ? 0 : request.bucket.value();
  std::vector<bool> covered(parts_.size());
  for (const auto& run : runs) {
    if (run->first_bucket > request_bucket) continue;
    for (const size_t part : run->parts) covered[part] = true;
  }
  std::vector<size_t> missing;
  std::ranges::copy_if(own_parts_, std::back_inserter(missing),
                       [&](size_t part) { return !covered[part]; });
  if (missing.empty()) return;
  const int64_t threads =
      std::min<int64_t>(request.threads * own_ranks_, pipeline_.reading_threads(usable_cpus()));
  const BucketLayout layout{divide_up(pipeline_.manifest().rows(), bucket_rows_), bucket_rows_,
                            static_cast<int>(threads), request.extent_bytes};
  Run& run = *runs.emplace_back(std::make_shared<Run>(std::move(missing), first_bucket, early));
  run.thread.start("hr-scatter", [this, &run, epoch, layout] { scatter(run, epoch, layout); });
}

void ShuffleServer::scatter(Run& run, int64_t epoch, const BucketLayout& layout) {
  std::shared_ptr<const BucketFile> file;
  std::exception_ptr failure;
  try {
    const InterruptScope scope([&] {
      if (run.early && idle_seconds() > kMaxIdleSeconds)
        throw IoError("no rank wants the shuffle any more");
    });
    std::vector<Range> ids;
    ids.reserve(run.parts.size());
    for (const size_t part : run.parts) ids.push_back(parts_[part]);
    const auto check_space = [&](int64_t bytes) {
      const storage::DiskSpace disk = storage::disk_space(folder_);
      if (bytes <= (run.early ? disk.spare_bytes() : disk.free_bytes)) return;
      fail<storage::NoSpaceError>(
          "a node's share of a global shuffle of '{}' needs {} of scratch space, but its '{}' has "
          "{} free. Pass scratch= a folder with more room, add nodes, or use shuffle='window', "
          "which needs none",
          pipeline_.manifest().title, format_bytes(bytes), folder_, format_bytes(disk.free_bytes));
    };
    const OrderSpec spec = order::resolve_order(Shuffle::kGlobal, pipeline_.seed, 0, 0,
                                                pipeline_.manifest().row_bytes);
    const order::EpochOrder order(spec, pipeline_.manifest().block_starts, epoch);
    file = std::make_shared<const BucketFile>(
        BucketFile::Job{pipeline_, layout, order.window(0, 0), epoch, run.first_bucket, folder_,
                        check_space, [] { return false; }, ids},
        metrics_);
  } catch (const Cancelled&) {
    throw;
  } catch (...) {
    failure = std::current_exception();
  }
  const std::scoped_lock lock(mutex_);
  run.file = std::move(file);
  run.failure = failure;
  finished_.notify_all();
}

bool ShuffleServer::scatters(int64_t epoch) const {
  const auto found = runs_.find(epoch);
  return found != runs_.end() && std::ranges::any_of(found->second, [](const auto& run) {
           return !run->file && !run->failure;
         });
}

/// A scatter's failure is thrown once, and the next request tries again. The failure of an early
/// scatter is not thrown at all.
ShuffleServer::Files ShuffleServer::finished_files(int64_t epoch, int64_t bucket, Runs& unwanted) {
  Runs& runs = runs_[epoch];
  Files files;
  for (auto it = runs.begin(); it != runs.end();) {
    if ((*it)->failure) {
      const Run& run = *unwanted.emplace_back(std::move(*it));
      it = runs.erase(it);
      if (!run.early) std::rethrow_exception(run.failure);
      continue;
    }
    if ((*it)->file && (*it)->first_bucket <= bucket) files.push_back((*it)->file);
    ++it;
  }
  return files;
}

std::shared_ptr<ShuffleServer::Split> ShuffleServer::split_for(const HostRequest& request,
                                                               Files files) {
  for (const auto& split : splits_) {
    if (split->epoch == request.epoch && split->bucket == request.bucket && split->files == files)
      return split;
  }
  if (splits_.size() == kMaxSplits) splits_.pop_front();
  return splits_.emplace_back(
      std::make_shared<Split>(request.epoch, request.bucket.value(), std::move(files)));
}

Buffer ShuffleServer::partition_of(Split& split, const HostRequest& request,
                                   int64_t own_rows) const {
  const std::scoped_lock lock(split.making);
  const int64_t rank = request.schedule.rank;
  if (split.partitions.empty() || split.partitions[rank].data() == nullptr) {
    const int64_t rows = pipeline_.manifest().rows();
    const Range positions{split.bucket * bucket_rows_,
                          std::min(rows, (split.bucket + 1) * bucket_rows_)};
    const auto expected_rows = static_cast<int64_t>(__int128_t{positions.size()} * own_rows / rows);
    split.partitions =
        split_bucket(split.files, pipeline_.layout, split.bucket, positions, request.schedule,
                     expected_rows * (pipeline_.record_bytes + int64_t{sizeof(uint32_t)}), pool_);
  }
  return std::exchange(split.partitions[rank], {});
}

Buffer ShuffleServer::answer(const HostRequest& request, HostReply& reply) {
  asked_at_ = clock_.seconds();
  Runs unwanted;  // Their threads need the lock to end, so they are destroyed after it is released.
  std::unique_lock lock(mutex_);
  follow(request, unwanted);
  reply.events = std::exchange(events_, {});
  reply.rows_read = metrics_.rows_read.exchange(0);
  reply.scratch_bytes = metrics_.scratch_bytes;
  if (!request.bucket) return {};
  finished_files(request.epoch, *request.bucket, unwanted);
  start_missing(request, request.epoch, request.first_bucket, /*early=*/false);
  const size_t runs = runs_[request.epoch].size();
  finished_.wait_for(lock, std::chrono::seconds(1), [&] { return !scatters(request.epoch); });
  Files files = finished_files(request.epoch, *request.bucket, unwanted);
  // During the wait the workers or their steps may have changed, or a scatter may have failed.
  order::Schedule current = group_.schedule;
  current.rank = request.schedule.rank;
  if (scatters(request.epoch) || runs_[request.epoch].size() != runs ||
      request.agents != group_.agents || request.ranks != group_.ranks ||
      request.schedule != current) {
    reply.progress = HostReply::Progress::kBusy;
    return {};
  }
  const std::shared_ptr<Split> split = split_for(request, std::move(files));
  const int64_t own_rows = own_rows_;
  lock.unlock();
  return partition_of(*split, request, own_rows);
}

}  // namespace headrace::shuffle
