#include "train/collective/communicator.h"

#include <array>

#include "core/fail.h"
#include "core/ipc/wire.h"

namespace headrace::train {
namespace {

constexpr const char* kAddressKey = "headrace/memory";

std::string_view describe(CollectiveKind occasion) {
  constexpr std::array<std::string_view, 12> kTexts = {
      "is starting",          "is in attach",
      "is in step",           "is in step",
      "is in sum or gather",  "is in report",
      "is in report",         "has begun or finished a pass over a loader",
      "asks for a new batch", "asks for a new batch",
      "has returned",         "has no rows in its step"};
  return kTexts.at(static_cast<size_t>(occasion));
}

std::optional<std::string> address_for(DriverClient& link, const message::Enter& enter) {
  if (enter.rank == 0) return std::nullopt;
  return link.ask(enter.generation,
                  {.verb = message::StoreRequest::Verb::kWait, .key = kAddressKey});
}

}  // namespace

Communicator::Communicator(DriverClient& link, const message::Enter& enter, AllGather across)
    : link_(link),
      generation_(enter.generation),
      rank_(enter.rank),
      all_gather_(std::move(across)) {
  if (all_gather_) return;
  group_.emplace(enter.rank, enter.world_size, address_for(link, enter), [this] {
    link_.check(generation_);
    check_cancelled();
  });
  all_gather_ = [this](std::string_view bytes) { return group_->all_gather(bytes); };
  if (rank_ != 0 || enter.world_size == 1) return;
  link.ask(
      generation_,
      {.verb = message::StoreRequest::Verb::kSet, .key = kAddressKey, .value = group_->address()});
}

std::vector<GatherPayload> Communicator::meet(GatherPayload own) {
  link_.check(generation_);
  const DriverClient::Waiting waiting(link_);
  own.pause = link_.asked_to_pause();
  const std::vector<std::string> bytes = all_gather_(wire::encode(own));
  std::vector<GatherPayload> all(bytes.size());
  std::swap(all[rank_], own);
  for (int64_t rank = 0; rank < std::ssize(all); ++rank) {
    if (rank != rank_) all[rank] = wire::decode<GatherPayload>(bytes[rank]);
    pausing_ = pausing_ || all[rank].pause;
    const CollectiveKind occasion = all[rank].occasion;
    const bool follows =
        occasion == CollectiveKind::kFollow && all[0].occasion != CollectiveKind::kReturn;
    if (occasion == all[0].occasion || follows) continue;
    fail<StateError>(
        "the ranks are out of step: rank 0 {}, but rank {} {}. Every rank must make the same "
        "calls to step, report, sum and gather, and go through the same loaders. A rank skips the "
        "loop body in a step where it has no rows, so count steps with ctx.steps",
        describe(all[0].occasion), rank, describe(occasion));
  }
  return all;
}

std::string Communicator::broadcast(std::string_view bytes) {
  const DriverClient::Waiting waiting(link_);
  return std::move(all_gather_(rank_ == 0 ? bytes : std::string_view())[0]);
}

void Communicator::finish_sums() {
  const DriverClient::Waiting waiting(link_);
  sums_.finish();
}

}  // namespace headrace::train
