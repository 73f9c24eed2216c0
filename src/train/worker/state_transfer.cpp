#include "train/worker/state_transfer.h"

#include <map>
#include <utility>

#include "core/ipc/wire.h"

namespace headrace::train {
namespace {

struct Contents {
  std::vector<BufferInfo> buffers;
  bool lacks_frozen = false;
};
HEADRACE_FIELDS(Contents, buffers, lacks_frozen)

Contents share_contents(Communicator& communicator, const Contents& own = {}) {
  return wire::decode<Contents>(
      communicator.all_gather({CollectiveKind::kTransfer, wire::encode(own)})[0].body);
}

/// Runs one broadcast for each set of ranks that lack the same buffers.
void transfer(Communicator& communicator, const std::vector<SavedBuffer>& buffers,
              const std::vector<size_t>& missing) {
  const auto all = communicator.all_gather({CollectiveKind::kTransfer, wire::encode(missing)});
  std::map<size_t, std::vector<int64_t>> receivers;
  for (int64_t rank = 1; rank < std::ssize(all); ++rank) {
    for (const size_t index : wire::decode<std::vector<size_t>>(all[rank].body)) {
      receivers[index].push_back(rank);
    }
  }
  std::map<std::vector<int64_t>, std::vector<SavedBuffer>> broadcasts;
  for (const auto& [index, ranks] : receivers) broadcasts[ranks].push_back(buffers.at(index));
  for (const auto& [ranks, sent] : broadcasts) communicator.broadcast(ranks, sent);
}

}  // namespace

void send_state(Communicator& communicator, const SavedState& state) {
  share_contents(communicator, {infos_of(state.buffers), state.lacks_frozen});
  transfer(communicator, state.buffers, {});
}

SharedState receive_state(Communicator& communicator, WorkerState& worker, bool replace) {
  const Contents contents = share_contents(communicator);
  StateDraft draft = worker.draft_for(contents.buffers);
  draft.state.lacks_frozen = contents.lacks_frozen;
  replace ? worker.make_room(draft) : draft.allocate();
  transfer(communicator, draft.state.buffers, draft.missing());
  return std::make_shared<const SavedState>(std::move(draft.state));
}

void skip_state(Communicator& communicator) {
  transfer(communicator, StateDraft(share_contents(communicator).buffers, nullptr).state.buffers,
           {});
}

}  // namespace headrace::train
