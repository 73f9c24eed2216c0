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

/// If a host is lost, the group of workers normally ends far sooner than this, which cancels the
/// wait.
constexpr double kUnreachableSeconds = 300;

constexpr std::chrono::milliseconds kKeepalivePeriod{500};

struct ClusterSettings {
  ShuffleSpec spec;
  HostRequest request;  ///< The fields that all requests have in common.
  int64_t epochs_ahead;
};

class PartitionLoader : public SegmentLoader {
 public:
  PartitionLoader(const SegmentProviderFactory& factory, const ClusterSettings& settings,
                  const order::StepSequence& sequence)
      : factory_(factory),
        settings_(settings),
        sequence_(sequence),
        own_(sequence.schedule()),
        current_(sequence.start().epoch) {
    keepalive_thread_.start("hr-hosts", [this] { send_keepalives(); });
  }

  [[nodiscard]] int64_t bytes(const order::Segment& segment) const override {
    return table_bytes(factory_.pipeline(), own_.within(segment.run.items));
  }

  RecordTable load(const order::Segment& segment) override {
    const Range positions = segment.run.items;
    const int64_t rows = own_.within(positions);
    RecordTable table = factory_.make_table(rows);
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
    request.bucket = positions.begin / settings_.spec.bucket_rows;
    ask_until_done(request.agents, request, [&](const Buffer& partition) {
      const Stopwatch watch;
      visit_entries(partition.as<const std::byte>(), factory_.pipeline().layout, place);
      seconds += watch.seconds();
    });
    if (const auto missing = std::ranges::count(filled, 0); missing > 0) {
      fail<IoError>("the hosts of a shuffle of '{}' left out {} rows of a bucket",
                    factory_.pipeline().manifest().title, missing);
    }
    factory_.metrics().add(Stage::kPlace, segment.epoch, seconds);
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
          sequence_.schedule().positions(start.step).begin / settings_.spec.bucket_rows;
    return request;
  }

  void ask_until_done(std::vector<std::string> agents, HostRequest request,
                      const std::function<void(const Buffer&)>& take) {
    for (Stopwatch unreached; !agents.empty(); check_cancelled()) {
      AgentConnection connection(agents, request);
      request.spec.reset();
      std::vector<std::string> again;
      std::optional<std::string> missed;
      for (const std::string& agent : agents) {
        const auto reply = connection.next(factory_.pool());
        if (!reply) missed = agent;
        if (reply) count(reply->head);
        if (reply && reply->head.progress == HostReply::Progress::kNeedsSpec)
          request.spec = settings_.spec;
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
      if (missed) sleep_cancellably(kKeepalivePeriod);
    }
  }

  void count(const HostReply& reply) const {
    throw_if_failed(reply.status, reply.failure);
    dataset::StageMetrics& metrics = factory_.metrics();
    for (const StageEvent& event : reply.events)
      metrics.add(event.stage, event.epoch, event.seconds);
    metrics.rows_read += reply.rows_read;
    metrics.scratch_bytes = reply.scratch_bytes;
  }

  /// Each rank regularly tells one host that the shuffle is still wanted, and which epoch it has
  /// reached.
  void send_keepalives() {
    const std::vector<std::string>& agents = settings_.request.agents;
    while (true) {
      sleep_cancellably(kKeepalivePeriod);
      try {
        ask_until_done({agents[sequence_.schedule().rank % agents.size()]}, request_for(current_),
                       [](const Buffer& /*nothing*/) {});
      } catch (const Error&) {
        // A request for rows will report the same error, at the step that needs them.
        sleep_cancellably(4 * kKeepalivePeriod);
      }
    }
  }

  const SegmentProviderFactory& factory_;
  const ClusterSettings& settings_;
  const order::StepSequence& sequence_;
  RankPositions own_;
  std::atomic<int64_t> current_;
  ThreadGroup keepalive_thread_;
};

class ClusterProviderFactory : public SegmentProviderFactory {
 public:
  ClusterProviderFactory(dataset::ScanPipeline pipeline, const SegmentOptions& segment_options,
                         ClusterSettings settings, dataset::StageMetrics& metrics)
      : SegmentProviderFactory(std::move(pipeline), segment_options, metrics),
        settings_(std::move(settings)) {}

 private:
  std::unique_ptr<SegmentLoader> loader(const order::StepSequence& sequence) override {
    return std::make_unique<PartitionLoader>(*this, settings_, sequence);
  }

  ClusterSettings settings_;
};

}  // namespace

std::unique_ptr<RowProviderFactory> cluster_scatter_provider_factory(
    dataset::ScanPipeline pipeline, const SegmentOptions& segment_options,
    const BucketLayout& layout, const ScatterOptions& options, dataset::StageMetrics& metrics) {
  const ClusterShuffle& cluster = options.cluster.value();
  const ShuffleSpec spec{cluster.dataset,    cluster.skip_bad_rows, pipeline.seed,
                         layout.bucket_rows, options.scratch,       pipeline.reader_bytes};
  // The key leaves out the files' times, which may differ between the hosts' copies.
  Fingerprint key;
  key.add(cluster.hosts.job).add(pipeline.manifest().fingerprint).add(pipeline.signature);
  key.add(static_cast<int64_t>(spec.seed));
  const HostRequest request{.key = key.add(spec.bucket_rows).add(wire::encode(spec.scratch)).hex(),
                            .agents = cluster.hosts.agents,
                            .ranks = cluster.hosts.ranks,
                            .threads = layout.threads,
                            .extent_bytes = layout.extent_bytes};
  // A fetched partition needs a buffer of its own, so the pool keeps room for idle ones.
  SegmentOptions fetching = segment_options;
  fetching.idle_bytes = segment_options.resident_bytes / 2;
  return std::make_unique<ClusterProviderFactory>(
      std::move(pipeline), fetching,
      ClusterSettings{spec, request, options.epochs_ahead.value_or(1)}, metrics);
}

}  // namespace headrace::shuffle
