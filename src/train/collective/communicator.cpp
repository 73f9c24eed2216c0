#include "train/collective/communicator.h"

#include <array>

#include "core/fail.h"
#include "core/ipc/wire.h"

namespace headrace {

void fields(auto& each, Contribution& it) {
  each(it.occasion, it.body, it.rows, it.logged, it.pause);
}

namespace {

constexpr const char* kAddressKey = "headrace/memory";

std::string_view describe(Occasion occasion) {
  constexpr std::array<std::string_view, 12> kTexts = {
      "is starting",          "is in attach",
      "is in step",           "is in step",
      "is in sum or gather",  "is in report",
      "is in report",         "has begun or finished a pass over a loader",
      "asks for a new batch", "asks for a new batch",
      "has returned",         "has no rows in its step"};
  return kTexts.at(static_cast<size_t>(occasion));
}

std::optional<std::string> address_for(Link& link, const message::Enter& enter) {
  if (enter.rank == 0) return std::nullopt;
  return link.ask(enter.generation, {.verb = message::Question::Verb::kWait, .key = kAddressKey});
}

}  // namespace

Team::Team(Link& link, const message::Enter& enter, AllGather across)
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
  link.ask(generation_,
           {.verb = message::Question::Verb::kSet, .key = kAddressKey, .value = group_->address()});
}

std::vector<Contribution> Team::meet(Contribution own) {
  link_.check(generation_);
  const Link::Waiting waiting(link_);
  own.pause = link_.asked_to_pause();
  const std::vector<std::string> bytes = all_gather_(wire::encode(own));
  std::vector<Contribution> all(bytes.size());
  std::swap(all[rank_], own);
  for (int64_t rank = 0; rank < std::ssize(all); ++rank) {
    if (rank != rank_) all[rank] = wire::decode<Contribution>(bytes[rank]);
    pausing_ = pausing_ || all[rank].pause;
    const Occasion occasion = all[rank].occasion;
    const bool follows = occasion == Occasion::kFollow && all[0].occasion != Occasion::kReturn;
    if (occasion == all[0].occasion || follows) continue;
    fail<StateError>(
        "the ranks are out of step: rank 0 {}, but rank {} {}. Every rank must make the same "
        "calls to step, report, sum and gather, and go through the same loaders. A rank skips the "
        "loop body in a step where it has no rows, so count steps with ctx.steps",
        describe(all[0].occasion), rank, describe(occasion));
  }
  return all;
}

std::string Team::broadcast(std::string_view bytes) {
  const Link::Waiting waiting(link_);
  return std::move(all_gather_(rank_ == 0 ? bytes : std::string_view())[0]);
}

void Team::finish_sums() {
  const Link::Waiting waiting(link_);
  sums_.finish();
}

}  // namespace headrace
