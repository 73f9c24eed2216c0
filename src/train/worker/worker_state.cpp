#include "train/worker/worker_state.h"

#include <algorithm>
#include <utility>

namespace headrace::train {

StateDraft WorkerState::draft_for(std::span<const BufferInfo> buffers) const {
  return {buffers, last_snapshot ? last_snapshot->attached.get() : nullptr};
}

bool WorkerState::fits_beside(const StateDraft& draft) const {
  return draft.missing_bytes() <= std::max(spare_bytes, draft.total_bytes() / kSpareShare);
}

void WorkerState::make_room(StateDraft& draft) {
  if (fits_beside(draft) || !last_snapshot) return draft.allocate();
  checkpointer.wait();
  std::vector<SavedBuffer> spare = last_snapshot->attached->buffers;
  last_snapshot.reset();
  draft.allocate(std::move(spare));
}

SharedState WorkerState::copy(std::span<const StateBuffer> buffers) {
  StateDraft draft = draft_for(infos_of(buffers));
  make_room(draft);
  return std::move(draft).copy_from(buffers);
}

SharedState WorkerState::copy_beside(std::span<const StateBuffer> buffers, bool if_it_fits) const {
  StateDraft draft = draft_for(infos_of(buffers));
  if (if_it_fits && !fits_beside(draft)) return nullptr;
  draft.allocate();
  return std::move(draft).copy_from(buffers);
}

std::vector<const Snapshot*> WorkerState::snapshots() const {
  std::vector<const Snapshot*> all;
  if (last_snapshot) all.push_back(&*last_snapshot);
  for (const Snapshot& other : other_snapshots) all.push_back(&other);
  return all;
}

std::vector<Holding> WorkerState::holdings() const {
  std::vector<Holding> all;
  for (const Snapshot* const snapshot : snapshots()) all.push_back(snapshot->holding());
  return all;
}

SavedState WorkerState::all_buffers() const {
  SavedState all;
  for (const Snapshot* const snapshot : snapshots()) {
    std::ranges::copy(snapshot->attached->buffers, std::back_inserter(all.buffers));
  }
  return all;
}

void WorkerState::keep_only(const std::optional<Holding>& state) {
  const auto stays = [&](const Snapshot& it) { return state && it.holding().serves(*state); };
  const auto dropped = std::ranges::stable_partition(other_snapshots, stays);
  std::vector<SavedBuffer> freed;
  // More than one step's copies would never be used.
  for (const Snapshot& it : dropped) {
    if (it.copies || it.state.version != dropped.back().state.version) continue;
    std::ranges::copy(it.attached->buffers, std::back_inserter(freed));
  }
  other_snapshots.erase(dropped.begin(), dropped.end());
  std::erase_if(freed, [](const SavedBuffer& it) { return it.data.use_count() > 1; });
  if (!freed.empty()) spare_buffers = std::move(freed);
}

void WorkerState::reserve_spare_buffers() {
  constexpr int64_t kPageBytes = 4 * kKiB;
  std::vector<SavedBuffer> earlier = std::exchange(spare_buffers, {});
  for (const Snapshot& copy : other_snapshots) {
    for (const SavedBuffer& buffer : copy.attached->buffers) {
      const int64_t size = buffer.info.size;
      spare_buffers.push_back({{.size = size}, take_state_memory(earlier, size)});
      for (int64_t at = 0; at < size; at += kPageBytes) spare_buffers.back().bytes()[at] = {};
    }
  }
}

void WorkerState::drop_older_snapshots() {
  keep_only(last_snapshot ? std::optional(last_snapshot->holding()) : std::nullopt);
}

}  // namespace headrace::train
