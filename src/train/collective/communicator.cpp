#include "train/collective/communicator.h"

#include <array>

#include "core/fail.h"
#include "core/ipc/wire.h"

namespace headrace::train {
namespace {

constexpr const char* kAddressKey = "headrace/memory";

std::string_view describe(CollectiveKind kind) {
  constexpr std::array<std::string_view, 11> kTexts = {"is starting",
                                                       "is in attach",
                                                       "is in step",
                                                       "is in step",
                                                       "is in sum or gather",
                                                       "is in report",
                                                       "is in report",
                                                       "asks for a new batch or epoch",
                                                       "asks for a new batch",
                                                       "has returned",
                                                       "has no rows in its step"};
  return kTexts.at(static_cast<size_t>(kind));
}

std::optional<std::string> address_for(DriverClient& driver, const message::Enter& enter) {
  if (enter.rank == 0) return std::nullopt;
  return driver.ask(enter.generation, {.op = message::StoreRequest::Op::kWait, .key = kAddressKey});
}

}  // namespace

Communicator::Communicator(DriverClient& driver, const message::Enter& enter, AllGather cross_node)
    : driver_(driver),
      generation_(enter.generation),
      rank_(enter.rank),
      all_gather_(std::move(cross_node)) {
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

std::string Communicator::broadcast(std::string_view bytes) {
  const DriverClient::Waiting waiting(driver_);
  return std::move(all_gather_(rank_ == 0 ? bytes : std::string_view())[0]);
}

void Communicator::finish_all_reduces() {
  const DriverClient::Waiting waiting(driver_);
  all_reduces_.finish();
}

}  // namespace headrace::train
