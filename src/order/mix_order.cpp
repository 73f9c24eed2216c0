#include "order/mix_order.h"

#include <algorithm>
#include <numeric>

#include "core/fingerprint.h"
#include "core/for_each_group.h"
#include "core/random.h"

namespace headrace::order {

MixOrder::MixOrder(const Cursor& cursor, std::span<const SourceRows> rows)
    : rows_(rows),
      epoch_rows_(cursor.rows),
      shift_(cursor.mix.shift),
      pattern_(cursor.mix, cursor.order.seed) {
  for (size_t i = 0; i < rows.size(); ++i) {
    const MixedSource& source = cursor.mix.sources[i];
    const uint64_t key = hash_bytes(std::as_bytes(std::span(source.name)));
    // Under one seed, sources of one size would give the same ids together in every pass.
    const OrderSpec spec{cursor.order.shuffle, make_key(kMixStream, cursor.order.seed, key),
                         source.lanes, source.window_rows};
    sources_.push_back(
        {key, source.offset, std::make_unique<RecentOrders>(spec, rows[i].block_starts)});
  }
}

std::vector<int64_t> MixOrder::counts(int64_t epoch, int64_t position) const {
  std::vector<int64_t> counts = pattern_.counts((epoch * epoch_rows_) + position + shift_);
  for (size_t i = 0; i < sources_.size(); ++i) counts[i] += sources_[i].offset;
  return counts;
}

void MixOrder::find_ids(int32_t source, int64_t count, std::span<int64_t> ids) const {
  const SourceRows& rows = rows_[source];
  for (std::span<int64_t> left = ids; !left.empty();) {
    const int64_t first = count % rows.rows();
    const int64_t size = std::min(rows.rows() - first, std::ssize(left));
    const int64_t pass = count / rows.rows();
    // An order that permutes no blocks is quicker to make than to share between threads.
    if (const RecentOrders& passes = *sources_[source].passes;
        passes.spec().shuffle == Shuffle::kGlobal) {
      EpochOrder(passes.spec(), rows.block_starts, pass).rows_at(first, left.first(size));
    } else {
      passes.of(pass)->rows_at(first, left.first(size));
    }
    left = left.subspan(size);
    count += size;
  }
  for (int64_t& id : ids) id = rows.first_id + (rows.members.empty() ? id : rows.members[id]);
}

void MixOrder::pick(int64_t epoch, Range positions, const PickedRows& out) const {
  const int64_t first = (epoch * epoch_rows_) + positions.begin + shift_;
  pattern_.assign({first, first + positions.size()}, out.sources, out.counts);
  std::vector<int64_t> ids;
  for_each_group(out.sources, [&](int32_t source, std::span<const int64_t> slots) {
    for (const int64_t slot : slots) out.counts[slot] += sources_[source].offset;
    ids.resize(slots.size());
    find_ids(source, out.counts[slots.front()], ids);
    for (size_t i = 0; i < slots.size(); ++i) out.ids[slots[i]] = ids[i];
  });
}

void MixOrder::identify(const PickedRows& rows, std::span<int64_t> draw_ids) const {
  for (size_t i = 0; i < rows.ids.size(); ++i) {
    const SourceRows& own = rows_[rows.sources[i]];
    rows.ids[i] -= own.first_id;
    if (draw_ids.empty()) continue;
    draw_ids[i] = static_cast<int64_t>(
        make_key(sources_[rows.sources[i]].key, rows.counts[i] / own.rows(), rows.ids[i]));
  }
}

}  // namespace headrace::order
