#include "train/collective/communicator.h"

#include <algorithm>
#include <array>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/ipc/wire.h"

namespace headrace::train {
namespace {

constexpr const char* kAddressKey = "headrace/memory";

/// Up to this size, an all-gather is done sooner than a broadcast has connected its ranks.
constexpr int64_t kMaxGatheredBytes = kMiB;

std::string_view describe(CollectiveKind kind) {
  constexpr std::array<std::string_view, 15> kTexts = {
      "is starting",
      "is in attach",
      "is in step",
      "is in step",
      "is in sum or gather",
      "is in report",
      "is in report",
      "asks for a new batch or epoch",
      "asks for a new batch",
      "has returned",
      "is restoring its state",
      "is in step",
      "has no rows in its step",
      "is saving its shard, at a step, a batch or an epoch",
      "is in the forward or backward pass of a sharded model, which all ranks must run"};
  return kTexts.at(static_cast<size_t>(kind));
}

std::optional<std::string> address_for(DriverClient& driver, const message::Enter& enter) {
  if (enter.rank == 0) return std::nullopt;
  return driver.ask(enter.generation, {.op = message::StoreRequest::Op::kWait, .key = kAddressKey});
}

}  // namespace

Communicator::Communicator(DriverClient& driver, const message::Enter& enter, CrossNode cross_node)
    : driver_(driver),
      generation_(enter.generation),
      rank_(enter.rank),
      all_gather_(std::move(cross_node.all_gather)),
      broadcast_(std::move(cross_node.broadcast)),
      all_to_all_(std::move(cross_node.all_to_all)) {
  if (all_gather_) return;
  group_.emplace(enter.rank, enter.world_size, address_for(driver, enter), [this] {
    driver_.check(generation_);
    check_cancelled();
  });
  all_gather_ = [this](std::string_view bytes) { return group_->all_gather(bytes); };
  if (rank_ != 0 || enter.world_size == 1) return;
  driver.ask(
      generation_,
      {.op = message::StoreRequest::Op::kSet, .key = kAddressKey, .value = group_->address()});
}

std::vector<GatherPayload> Communicator::all_gather(GatherPayload own) {
  driver_.check(generation_);
  const DriverClient::Waiting waiting(driver_);
  own.pause = driver_.asked_to_pause();
  const std::vector<std::string> bytes = all_gather_(wire::encode(own));
  std::vector<GatherPayload> all(bytes.size());
  std::swap(all[rank_], own);
  for (int64_t rank = 0; rank < std::ssize(all); ++rank) {
    if (rank != rank_) all[rank] = wire::decode<GatherPayload>(bytes[rank]);
    pausing_ = pausing_ || all[rank].pause;
    const CollectiveKind kind = all[rank].kind;
    const bool joins = kind == CollectiveKind::kJoin && all[0].kind != CollectiveKind::kReturn;
    if (kind == all[0].kind || joins) continue;
    fail<StateError>(
        "the ranks are out of step: rank 0 {}, but rank {} {}. Every rank must make the same "
        "calls to step, report, sum and gather, and go through the same loaders. A rank skips the "
        "loop body in a step where it has no rows, so count steps with ctx.steps",
        describe(all[0].kind), rank, describe(kind));
  }
  return all;
}

void Communicator::broadcast(const std::vector<int64_t>& receivers,
                             const std::vector<SavedBuffer>& buffers) {
  const DriverClient::Waiting waiting(driver_);
  const bool receives = std::ranges::count(receivers, rank_) > 0;
  int64_t bytes = 0;
  for (const SavedBuffer& buffer : buffers) bytes += buffer.info.size;
  if (group_) {
    for (const SavedBuffer& buffer : buffers) {
      group_->broadcast(rank_ == 0 || receives ? buffer.data.get() : nullptr, buffer.info.size);
    }
  } else if (!broadcast_ || bytes <= kMaxGatheredBytes) {
    broadcast_by_all_gather(buffers, receives);
  } else if (rank_ == 0 || receives) {
    broadcast_(receivers, buffers);
  }
}

void Communicator::broadcast_by_all_gather(const std::vector<SavedBuffer>& buffers, bool receives) {
  std::vector<std::string> sent;
  for (const SavedBuffer& buffer : rank_ == 0 ? std::span(buffers) : std::span<SavedBuffer>()) {
    sent.emplace_back(reinterpret_cast<const char*>(buffer.data.get()), buffer.info.size);
  }
  const std::vector<std::string> all = all_gather_(wire::encode(sent));
  if (!receives) return;
  sent = wire::decode<std::vector<std::string>>(all[0]);
  for (size_t index = 0; index < buffers.size(); ++index) {
    sent.at(index).copy(reinterpret_cast<char*>(buffers[index].data.get()),
                        buffers[index].info.size);
  }
}

void Communicator::run_for_model(const std::string& description,
                                 const std::function<void(SharedMemoryGroup&)>& collective) {
  const std::vector<GatherPayload> all = all_gather({CollectiveKind::kModel, description});
  if (!group_ || all.size() < 2) fail<StateError>("this needs several ranks on one machine");
  for (int64_t rank = 1; rank < std::ssize(all); ++rank) {
    if (all[rank].body == all[0].body) continue;
    fail<StateError>(
        "the ranks are out of step in a sharded model: rank 0 {}, but rank {} {}. They must all "
        "run "
        "the same layers, and get gradients for the same parameters",
        all[0].body, rank, all[rank].body);
  }
  const DriverClient::Waiting waiting(driver_);
  collective(*group_);
}

void Communicator::finish_all_reduces() {
  const DriverClient::Waiting waiting(driver_);
  all_reduces_.finish();
}

}  // namespace headrace::train
