#include "shuffle/stream/read_ahead.h"

#include <algorithm>

#include "core/stopwatch.h"
#include "shuffle/stream/segment_provider.h"

namespace headrace {
namespace {

/// A request's row, before it is packed, and its connection.
int64_t request_bytes(const Feed& feed) {
  return feed.record_bytes + (256 * kKiB);
}

class RowLoader : public SegmentLoader {
 public:
  RowLoader(const StagedSupplier& supplier, const Course& course)
      : supplier_(supplier), course_(course) {}

  [[nodiscard]] int64_t bytes(const Segment& /*segment*/) const override {
    return table_bytes(supplier_.feed(), 1);
  }

  RecordTable load(const Segment& segment) override {
    const Stopwatch watch;
    const Feed& feed = supplier_.feed();
    const int64_t position = (segment.run.items.begin * course_.spec().lanes) + segment.run.lane;
    const int64_t id = course_.order(segment.epoch)->row_at(position);
    RecordTable table = supplier_.make_table(1);
    FeedReader(feed, supplier_.meter(), supplier_.pool())
        .read({id, id + 1}, id + 1,
              [&](Range /*ids*/, std::span<const Column> row) { table.pack(0, row, 1); });
    supplier_.meter().add(Stage::kRead, segment.epoch, watch.seconds());
    return table;
  }

  void find_slots(const Segment& /*segment*/, Range /*items*/,
                  std::span<int64_t> slots) const override {
    slots[0] = 0;
  }

 private:
  const StagedSupplier& supplier_;
  const Course& course_;
};

class ReadAheadSupplier : public StagedSupplier {
 public:
  ReadAheadSupplier(Feed feed, const Staging& staging, Meter& meter)
      : StagedSupplier(std::move(feed), staging, meter) {}

 private:
  std::unique_ptr<SegmentLoader> loader(const Course& course) override {
    return std::make_unique<RowLoader>(*this, course);
  }
};

}  // namespace

int64_t least_read_ahead_bytes(const Feed& feed, const Schedule& schedule) {
  return (schedule.slice_rows() * table_bytes(feed, 1)) + request_bytes(feed);
}

std::unique_ptr<Supplier> read_ahead_supplier(Feed feed, const Schedule& schedule,
                                              const Resources& resources, Meter& meter) {
  constexpr int64_t kMostRequests = 256;
  constexpr int64_t kRowsAheadPerRequest = 3;
  const int64_t row_bytes = table_bytes(feed, 1);
  const int64_t step_bytes = schedule.slice_rows() * row_bytes;
  const int64_t spare = resources.memory_bytes - step_bytes;
  const int64_t requests =
      std::clamp<int64_t>(spare / (request_bytes(feed) + (kRowsAheadPerRequest * row_bytes)), 1,
                          std::min(kMostRequests, schedule.rows));
  const int64_t ahead = std::min(spare - (requests * request_bytes(feed)),
                                 step_bytes + (requests * kRowsAheadPerRequest * row_bytes));
  const int64_t unused = spare - (requests * request_bytes(feed)) - ahead;
  const Staging staging{.threads = static_cast<int>(requests),
                        .resident_bytes = step_bytes + ahead,
                        .idle_bytes = std::min(unused, step_bytes + ahead)};
  return std::make_unique<ReadAheadSupplier>(std::move(feed), staging, meter);
}

}  // namespace headrace
