#include "shuffle/stream/read_ahead.h"

#include <algorithm>

#include "core/stopwatch.h"
#include "shuffle/stream/segment_provider.h"
#include "storage/remote/concurrency_limit.h"

namespace headrace::shuffle {
namespace {

/// The memory for one request in flight: its row before it is packed, and its connection.
int64_t request_bytes(const dataset::ScanPipeline& pipeline) {
  return pipeline.record_bytes + (256 * kKiB);
}

class RowLoader : public SegmentLoader {
 public:
  RowLoader(const SegmentProviderFactory& factory, const order::StepSequence& sequence)
      : factory_(factory), sequence_(sequence) {}

  [[nodiscard]] int64_t bytes(const order::Segment& /*segment*/) const override {
    return table_bytes(factory_.pipeline(), 1);
  }

  RecordTable load(const order::Segment& segment) override {
    const Stopwatch watch;
    const dataset::ScanPipeline& pipeline = factory_.pipeline();
    const int64_t position = (segment.run.items.begin * sequence_.spec().lanes) + segment.run.lane;
    const int64_t id = sequence_.order(segment.epoch)->row_at(position);
    RecordTable table = factory_.make_table(1);
    dataset::ScanReader(pipeline, factory_.metrics(), factory_.pool())
        .read({id, id + 1}, id + 1,
              [&](Range /*ids*/, std::span<const Column> row) { table.pack(0, row, 1); });
    factory_.metrics().add(Stage::kRead, segment.epoch, watch.seconds());
    return table;
  }

  void find_slots(const order::Segment& /*segment*/, Range /*items*/,
                  std::span<int64_t> slots) const override {
    slots[0] = 0;
  }

 private:
  const SegmentProviderFactory& factory_;
  const order::StepSequence& sequence_;
};

class ReadAheadProviderFactory : public SegmentProviderFactory {
 public:
  ReadAheadProviderFactory(dataset::ScanPipeline pipeline, const SegmentOptions& segment_options,
                           dataset::StageMetrics& metrics)
      : SegmentProviderFactory(std::move(pipeline), segment_options, metrics) {}

 private:
  std::unique_ptr<SegmentLoader> loader(const order::StepSequence& sequence) override {
    return std::make_unique<RowLoader>(*this, sequence);
  }
};

}  // namespace

int64_t min_read_ahead_bytes(const dataset::ScanPipeline& pipeline,
                             const order::Schedule& schedule) {
  return (schedule.slice_rows() * table_bytes(pipeline, 1)) + request_bytes(pipeline);
}

std::unique_ptr<RowProviderFactory> read_ahead_provider_factory(dataset::ScanPipeline pipeline,
                                                                const order::Schedule& schedule,
                                                                const dataset::Resources& resources,
                                                                dataset::StageMetrics& metrics) {
  constexpr int64_t kRowsAheadPerRequest = 3;
  const int64_t row_bytes = table_bytes(pipeline, 1);
  const int64_t step_bytes = schedule.slice_rows() * row_bytes;
  const int64_t spare = resources.memory_bytes - step_bytes;
  const int64_t requests =
      std::clamp<int64_t>(spare / (request_bytes(pipeline) + (kRowsAheadPerRequest * row_bytes)), 1,
                          std::min<int64_t>(storage::kMaxRequestsInFlight, schedule.rows));
  const int64_t ahead = std::min(spare - (requests * request_bytes(pipeline)),
                                 step_bytes + (requests * kRowsAheadPerRequest * row_bytes));
  const int64_t unused = spare - (requests * request_bytes(pipeline)) - ahead;
  const SegmentOptions segment_options{.threads = static_cast<int>(requests),
                                       .resident_bytes = step_bytes + ahead,
                                       .idle_bytes = std::min(unused, step_bytes + ahead),
                                       .mostly_waiting = true};
  return std::make_unique<ReadAheadProviderFactory>(std::move(pipeline), segment_options, metrics);
}

}  // namespace headrace::shuffle
