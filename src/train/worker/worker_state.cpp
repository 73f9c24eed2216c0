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

}  // namespace headrace::train
