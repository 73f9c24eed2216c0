#include "train/shards/shard_group.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/host.h"
#include "train/shards/neighbours.h"

namespace headrace::train {
namespace {

/// The share of a host's memory that the state may fill. The rest is for loaders and activations.
constexpr double kHostShare = 0.8;

/// Beside the weights and two moments of each, there is a gradient.
constexpr double kLiveBytesPerStateByte = 4.0 / 3;

}  // namespace

ShardGroup::ShardGroup(WorkerState& worker, Communicator& communicator, const message::Enter& enter,
                       std::span<const std::string> keys)
    : worker_(worker), communicator_(communicator), enter_(enter) {
  std::map<std::string, int64_t> numbers;
  std::vector<int64_t> twins;
  for (const std::string& key : keys) {
    const int64_t shard = numbers.try_emplace(key, std::ssize(numbers)).first->second;
    shards_.push_back(shard);
    twins.resize(numbers.size());
    ++twins[shard];
  }
  place_ = {enter.generation, shards_[enter.rank], std::ssize(numbers)};
  if (worker.shard_copies == 0 || enter.world_size == 1 || std::ranges::min(twins) > 1) return;
  std::vector<int64_t> hosts = enter.hosts;
  hosts.resize(enter.world_size);
  neighbour_ = neighbours_of(hosts)[enter.rank];
}

void ShardGroup::assign_part(Checkpoint& checkpoint) const {
  checkpoint.shards = place_.shards;
  if (std::ranges::find(shards_, place_.shard) - shards_.begin() != enter_.rank) return;
  checkpoint.part = {.shard = place_.shard, .leads = place_.shard == 0};
}

int64_t ShardGroup::fewest_workers(std::span<const SavedBuffer> buffers, double device_load) const {
  if (place_.shards < enter_.world_size) return 0;
  double load = device_load;
  // On one machine, fewer workers share the same memory.
  if (enter_.spans_machines()) {
    double bytes = 0;
    for (const SavedBuffer& it : buffers) {
      bytes += is_shards_own(it.info) ? static_cast<double>(it.info.size) : 0;
    }
    bytes *= (keeps_copies() ? 3 : 1) + (worker_.gpu ? 0 : kLiveBytesPerStateByte);
    const auto room = static_cast<double>(usable_memory_bytes()) * kHostShare;
    load = std::max(load, bytes * static_cast<double>(enter_.local_world_size) / room);
  }
  return fewest_that_fit(enter_.world_size, load);
}

bool ShardGroup::same(const std::string& bytes) {
  return std::ranges::all_of(communicator_.all_gather({CollectiveKind::kShards, bytes}),
                             [&](const GatherPayload& part) { return part.body == bytes; });
}

int64_t ShardGroup::lowest(int64_t number) {
  const auto all = communicator_.all_gather({.kind = CollectiveKind::kShards, .rows = number});
  return std::ranges::min_element(all, {}, &GatherPayload::rows)->rows;
}

bool ShardGroup::await_peers() {
  try {
    barrier();
    return true;
  } catch (const Regroup&) {
    return false;
  }
}

void ShardGroup::send_copy(StateVersion version, std::span<const StateBuffer> buffers,
                           bool replace) {
  const int64_t neighbour = neighbour_.value();
  std::vector<StateBuffer> own;
  std::ranges::copy_if(buffers, std::back_inserter(own), is_shards_own, &StateBuffer::info);

  std::map<int64_t, StateDraft> drafts;
  std::map<int64_t, std::vector<size_t>> missing;
  for (const auto& [sender, infos] :
       communicator_.exchange_values(std::map{std::pair{neighbour, infos_of(own)}})) {
    const SavedState held = worker_.all_buffers();
    missing[sender] = drafts.try_emplace(sender, infos, &held).first->second.missing();
  }
  if (replace) worker_.drop_older_snapshots();
  std::vector<Parcel> receives;
  for (auto& [sender, draft] : drafts) {
    draft.allocate_from(worker_.spare_buffers);
    for (const size_t index : draft.missing()) {
      const SavedBuffer& buffer = draft.state.buffers[index];
      receives.push_back({sender, buffer.info.size,
                          [to = buffer.data.get()](int64_t offset, std::span<std::byte> bytes) {
                            std::ranges::copy(bytes, to + offset);
                          }});
    }
  }
  std::vector<Parcel> sends;
  for (const auto& [asker, indices] : communicator_.exchange_values(missing)) {
    for (const size_t index : indices) {
      sends.push_back({asker, own.at(index).info.size, own[index].read});
    }
  }
  communicator_.exchange(sends, receives);
  for (auto& [sender, draft] : drafts) {
    worker_.other_snapshots.push_back(
        Snapshot::copy(version, {place_.cut, shards_[sender], place_.shards},
                       std::make_shared<const SavedState>(std::move(draft.state))));
  }
}

}  // namespace headrace::train
