#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "train/driver/coordinator.h"
#include "train/fit_options.h"

// Forms the next group from the idle workers. If the workers that stay would lack a part of the
// newest state, that is first written as a checkpoint.
namespace headrace::train {

Coordinator::IdleWorkers Coordinator::idle_workers() const {
  IdleWorkers idle;
  for (const auto& [id, member] : members_) {
    if (member.phase == Phase::kIdle) idle.candidates.push_back({id, member.host, member.holdings});
  }
  idle.state = newest_whole(holdings_of(idle.candidates));
  std::ranges::stable_sort(idle.candidates, std::greater(), [&](const Candidate& candidate) {
    bool has_state = false;
    std::optional<StateVersion> newest;
    for (const Holding& it : candidate.holdings) {
      has_state |= idle.state && !it.is_copy() && it.serves(*idle.state);
      newest = std::max(newest, std::optional(it.version));
    }
    const Member& member = members_.at(candidate.worker);
    if (has_state) newest.reset();
    return std::tuple(has_state, newest, !member.must_stop(), -member.rank.value_or(world_size_));
  });
  return idle;
}

/// Asks the workers with the newest state to save it, if that is needed. Returns whether a save is
/// under way.
bool Coordinator::save_first() {
  if (count(Phase::kSaving) > 0) return true;
  const auto [candidates, state] = idle_workers();
  if (!state || state->version <= saved_) return false;
  saved_ = state->version;
  ++save_rounds_;
  const std::vector<std::vector<int64_t>> shards = plan_writers(candidates, *state);
  for (size_t index = 0; index < candidates.size(); ++index) {
    if (shards[index].empty()) continue;
    members_.at(candidates[index].worker).phase = Phase::kSaving;
    commands_.emplace_back(
        command::Send{candidates[index].worker, message::Save{.round = save_rounds_ - 1,
                                                              .state = *state,
                                                              .shards = shards[index],
                                                              .leads = index == 0}});
  }
  return true;
}

/// Stops the idle workers that were withdrawn or have lost their device. Returns false while they
/// must first save the newest state.
bool Coordinator::stop_leavers() {
  const auto must_stop = [](const auto& it) { return it.second.must_stop(); };
  if (std::ranges::none_of(members_, must_stop)) return true;
  auto [staying, state] = idle_workers();
  std::erase_if(staying, [&](const Candidate& it) { return members_.at(it.worker).must_stop(); });
  if (state && !make_whole(holdings_of(staying), *state) && save_first()) return false;
  for (auto& [id, member] : members_) {
    if (member.phase == Phase::kIdle && member.must_stop()) kill(id, member);
  }
  return true;
}

void Coordinator::explain_wait() {
  const int64_t present = std::min(count(Phase::kIdle), wanted());
  if (present < options_.min_workers || present >= fewest_workers_) return;
  if (std::exchange(explained_, true)) return;
  commands_.emplace_back(command::Explain{
      fmt::format("the run waits for {} workers, as its shards would not fit the memory of {}",
                  needed(), present)});
}

void Coordinator::form() {
  const bool enough = wanted() >= needed();
  if (count(Phase::kSaving) > 0 || (!enough && save_first()) || !stop_leavers()) return;
  explain_wait();
  if (count(Phase::kIdle) < std::min(wanted(), needed())) return;
  IdleWorkers idle = idle_workers();
  const int64_t unit = workers_in_unit(options_);
  const int64_t size = std::min<int64_t>(std::ssize(idle.candidates), wanted()) / unit * unit;
  plan_group(idle.candidates, size, unit, idle.state);
  const std::span<const Candidate> group = std::span(idle.candidates).first(size);
  if (idle.state && !make_whole(holdings_of(group), *idle.state) && save_first()) return;
  for (int64_t index = std::ssize(idle.candidates) - 1; index >= wanted(); --index) {
    kill(idle.candidates[index].worker, members_.at(idle.candidates[index].worker));
  }
  // Survivors continue at once. A fresh start waits for all workers, because the first group's size
  // fixes the global batch that `batch_size` implies.
  if (enough && size >= (idle.state ? needed() : wanted())) start_group(idle, size);
}

void Coordinator::start_group(const IdleWorkers& idle, int64_t size) {
  const std::span<const Candidate> group = std::span(idle.candidates).first(size);
  command::Form form{.generation = ++generation_,
                     .state = idle.state,
                     .ranks_per_slice = options_.ranks_per_slice};
  if (form.state && !make_whole(holdings_of(group), *form.state)) form.state.reset();
  for (const Holding& it : holdings_of(idle.candidates)) {
    if (!it.place.sharded() || it.is_copy()) continue;
    form.shard_steps = std::max(form.shard_steps, it.version.steps);
  }
  for (auto& [id, member] : members_) member.rank.reset();
  world_size_ = 0;
  for (const Candidate& candidate : group) {
    Member& member = members_.at(candidate.worker);
    member.phase = Phase::kRunning;
    member.rank = world_size_++;
    member.beat.waiting = false;
    form.workers.push_back(candidate.worker);
  }
  formed_ = active_ = true;
  pausing_ = broken_ = blamed_ = explained_ = false;
  broken_since_.reset();
  shrinking_since_.reset();
  saved_.reset();
  commands_.emplace_back(std::move(form));
}

}  // namespace headrace::train
