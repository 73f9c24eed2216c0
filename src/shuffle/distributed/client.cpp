#include "shuffle/distributed/client.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "core/fail.h"
#include "core/fingerprint.h"
#include "core/ipc/wire.h"
#include "core/stopwatch.h"
#include "shuffle/distributed/agent_connection.h"
#include "shuffle/external/rank_positions.h"
#include "shuffle/stream/segment_provider.h"

namespace headrace::shuffle {
namespace {

/// A lost host ends the group far sooner, and with it this wait.
constexpr double kUnreachableSeconds = 300;

constexpr std::chrono::milliseconds kTendingPeriod{500};

struct ClusterSettings {
  ShuffleSpec brief;
  HostRequest request;  ///< What all requests have in common.
  int64_t epochs_ahead;
};

class PieceLoader : public SegmentLoader {
 public:
  PieceLoader(const SegmentProviderFactory& factory, const ClusterSettings& settings,
              const order::StepSequence& sequence)
      : supplier_(factory),
        settings_(settings),
        sequence_(sequence),
        own_(sequence.schedule()),
        current_(sequence.start().epoch) {
    tending_.start("hr-hosts", [this] { tend(); });
  }

  [[nodiscard]] int64_t bytes(const order::Segment& segment) const override {
    return table_bytes(supplier_.pipeline(), own_.within(segment.run.items));
  }

  RecordTable load(const order::Segment& segment) override {
    const Range positions = segment.run.items;
    const int64_t rows = own_.within(positions);
    RecordTable table = supplier_.make_table(rows);
    std::vector<uint8_t> filled(rows);
    double seconds = 0;
    const VisitEntries place = [&](std::span<int64_t> slots, std::span<const std::byte*> records) {
      size_t kept = 0;
      for (size_t i = 0; i < slots.size(); ++i) {
        if (std::exchange(filled.at(slots[i]), 1) != 0) continue;
        slots[kept] = slots[i];
        records[kept++] = records[i];
      }
      table.place(slots.first(kept), records.first(kept));
    };
    HostRequest request = request_for(segment.epoch);
    request.bucket = positions.begin / settings_.brief.bucket_rows;
    ask_until_done(request.agents, request, [&](const Buffer& piece) {
      const Stopwatch watch;
      visit_entries(piece.as<const std::byte>(), supplier_.pipeline().layout, place);
      seconds += watch.seconds();
    });
    if (const auto missing = std::ranges::count(filled, 0); missing > 0) {
      fail<IoError>("the hosts of a shuffle of '{}' left out {} rows of a bucket",
                    supplier_.pipeline().manifest().title, missing);
    }
    supplier_.metrics().add(Stage::kPlace, segment.epoch, seconds);
    return table;
  }

  void find_slots(const order::Segment& segment, Range items,
                  std::span<int64_t> slots) const override {
    std::iota(slots.begin(), slots.end(), own_.within({segment.run.items.begin, items.begin}));
  }

  void reach_epoch(int64_t epoch) override { current_ = epoch; }

 private:
  [[nodiscard]] HostRequest request_for(int64_t epoch) const {
    HostRequest request = settings_.request;
    const order::StepSequence::Start& start = sequence_.start();
    request.schedule = sequence_.schedule();
    request.current_epoch = std::min(epoch, current_.load());
    request.epochs_ahead =
        std::min(settings_.epochs_ahead, start.end_epoch - 1 - request.current_epoch);
    request.epoch = epoch;
    if (epoch == start.epoch)
      request.first_bucket =
          sequence_.schedule().positions(start.step).begin / settings_.brief.bucket_rows;
    return request;
  }

  void ask_until_done(std::vector<std::string> agents, HostRequest request,
                      const std::function<void(const Buffer&)>& take) {
    for (Stopwatch unreached; !agents.empty(); check_cancelled()) {
      AgentConnection line(agents, request);
      request.brief.reset();
      std::vector<std::string> again;
      std::optional<std::string> missed;
      for (const std::string& agent : agents) {
        const auto reply = line.next(supplier_.pool());
        if (!reply) missed = agent;
        if (reply) count(reply->head);
        if (reply && reply->head.progress == HostReply::Progress::kNeedsBrief)
          request.brief = settings_.brief;
        if (reply && reply->head.progress == HostReply::Progress::kDone) {
          take(reply->body);
        } else {
          again.push_back(agent);
        }
      }
      agents = std::move(again);
      if (!missed) unreached.lap();
      if (unreached.seconds() > kUnreachableSeconds)
        fail<IoError>("a shuffle cannot reach the agent '{}'", missed.value_or(""));
      if (missed) sleep_cancellably(kTendingPeriod);
    }
  }

  void count(const HostReply& reply) const {
    throw_if_failed(reply.status, reply.failure);
    dataset::StageMetrics& metrics = supplier_.metrics();
    for (const StageEvent& event : reply.events)
      metrics.add(event.stage, event.epoch, event.seconds);
    metrics.rows_read += reply.rows_read;
    metrics.scratch_bytes = reply.scratch_bytes;
  }

  /// Each rank tells one host that the shuffle is still wanted, and how far it has got.
  void tend() {
    const std::vector<std::string>& agents = settings_.request.agents;
    while (true) {
      sleep_cancellably(kTendingPeriod);
      try {
        ask_until_done({agents[sequence_.schedule().rank % agents.size()]}, request_for(current_),
                       [](const Buffer& /*nothing*/) {});
      } catch (const Error&) {
        sleep_cancellably(4 * kTendingPeriod);  // A request for rows meets it too, at its step.
      }
    }
  }

  const SegmentProviderFactory& supplier_;
  const ClusterSettings& settings_;
  const order::StepSequence& sequence_;
  RankPositions own_;
  std::atomic<int64_t> current_;
  ThreadGroup tending_;
};

class ClusterSupplier : public SegmentProviderFactory {
 public:
  ClusterSupplier(dataset::ScanPipeline pipeline, const SegmentOptions& staging,
                  ClusterSettings settings, dataset::StageMetrics& metrics)
      : SegmentProviderFactory(std::move(pipeline), staging, metrics),
        settings_(std::move(settings)) {}

 private:
  std::unique_ptr<SegmentLoader> loader(const order::StepSequence& sequence) override {
    return std::make_unique<PieceLoader>(*this, settings_, sequence);
  }

  ClusterSettings settings_;
};

}  // namespace

std::unique_ptr<RowProviderFactory> cluster_scatter_provider_factory(
    dataset::ScanPipeline pipeline, const SegmentOptions& staging, const BucketLayout& layout,
    const ScatterOptions& options, dataset::StageMetrics& metrics) {
  const ClusterShuffle& cluster = options.cluster.value();
  const ShuffleSpec brief{cluster.dataset, cluster.skip_bad_rows, pipeline.seed, layout.bucket_rows,
                          options.scratch};
  const HostRequest request{
      .key = Fingerprint().add(cluster.hosts.job).add(wire::encode(brief)).hex(),
      .agents = cluster.hosts.agents,
      .ranks = cluster.hosts.ranks,
      .threads = layout.threads,
      .extent_bytes = layout.extent_bytes};
  // A piece needs a buffer of its own.
  SegmentOptions fetching = staging;
  fetching.idle_bytes = staging.resident_bytes / 2;
  return std::make_unique<ClusterSupplier>(
      std::move(pipeline), fetching,
      ClusterSettings{brief, request, options.epochs_ahead.value_or(1)}, metrics);
}

}  // namespace headrace::shuffle
