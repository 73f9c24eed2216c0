#include "shuffle/distributed/bucket_split.h"

#include <algorithm>
#include <cstring>

#include "core/memory/fixed_copy.h"
#include "shuffle/external/rank_positions.h"

namespace headrace::shuffle {
namespace {

/// The inverse of `even_part`. It finds the slice that holds a given offset within a step of `rows`
/// rows.
class SliceOwner {
 public:
  SliceOwner(int64_t rows, int64_t slices)
      : longer_(rows % slices),
        edge_(longer_ * ((rows / slices) + 1)),
        by_long_((rows / slices) + 1),
        by_short_(std::max<int64_t>(rows / slices, 1)) {}

  [[nodiscard]] int64_t of(int64_t offset) const {
    return offset < edge_ ? by_long_.quotient(offset)
                          : longer_ + by_short_.quotient(offset - edge_);
  }

 private:
  int64_t longer_;
  int64_t edge_;
  Divider by_long_;
  Divider by_short_;
};

struct SlicePartition {
  RankPositions own;
  int64_t first_slot;
  Buffer bytes;
  int64_t used = 0;

  std::byte* extend(int64_t more, const BufferPool& pool) {
    if (used + more > bytes.size()) {
      const Buffer old = std::exchange(bytes, pool.allocate(used + more + (used / 2)));
      std::copy_n(old.data(), used, bytes.data());
    }
    return bytes.data() + std::exchange(used, used + more);
  }
};

}  // namespace

std::vector<Buffer> split_bucket(std::span<const std::shared_ptr<const BucketFile>> files,
                                 const dataset::RecordLayout& layout, int64_t bucket,
                                 Range positions, order::Schedule schedule, int64_t expected_bytes,
                                 const BufferPool& pool) {
  const int64_t batch = schedule.global_batch_size;
  const int64_t whole_rows = (schedule.step_of(schedule.rows) * batch) - schedule.lead;
  const Divider by_batch(batch);
  const SliceOwner whole(batch, schedule.slices());
  const SliceOwner last(schedule.rows - whole_rows, schedule.slices());
  std::vector<SlicePartition> partitions;
  for (schedule.rank = 0; schedule.rank < schedule.world_size;
       schedule.rank += schedule.ranks_per_slice) {
    const RankPositions own(schedule);
    const double share =
        static_cast<double>(own.within(positions)) / static_cast<double>(positions.size());
    partitions.push_back(
        {own, own.before(positions.begin),
         pool.allocate(static_cast<int64_t>(1.1 * share * static_cast<double>(expected_bytes)))});
  }
  const auto spread = [&](const auto& size_of_record, const auto& copy) {
    const VisitEntries visit = [&](std::span<int64_t> indices,
                                   std::span<const std::byte*> records) {
      for (size_t i = 0; i < indices.size(); ++i) {
        const int64_t position = positions.begin + indices[i];
        const int64_t offset =
            position + schedule.lead - (by_batch.quotient(position + schedule.lead) * batch);
        SlicePartition& partition =
            partitions[position < whole_rows ? whole.of(offset) : last.of(offset)];
        const auto slot =
            static_cast<uint32_t>(partition.own.before(position) - partition.first_slot);
        std::byte* const to =
            partition.extend(int64_t{sizeof slot} + size_of_record(records[i]), pool);
        std::memcpy(to, &slot, sizeof slot);
        copy(to + sizeof slot, records[i]);
      }
    };
    for (const auto& file : files) file->read(bucket, visit);
  };
  if (layout.ragged()) {
    const auto size = [&](const std::byte* record) { return layout.record_bytes(record); };
    spread(size, [&](std::byte* to, const std::byte* from) { std::memcpy(to, from, size(from)); });
  } else {
    const auto size = [bytes = layout.fixed_bytes()](const std::byte* /*record*/) { return bytes; };
    with_fixed_copy(layout.fixed_bytes(), [&](const auto& copy) { spread(size, copy); });
  }
  std::vector<Buffer> bytes;
  bytes.reserve(schedule.world_size);
  for (schedule.rank = 0; schedule.rank < schedule.world_size; ++schedule.rank) {
    const SlicePartition& partition = partitions[schedule.slice_index()];
    bytes.push_back(partition.bytes.slice(0, partition.used));
  }
  return bytes;
}

}  // namespace headrace::shuffle
