#include "train/driver/coordinator.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/arithmetic.h"
#include "train/driver/worker_limits.h"
#include "train/fit_options.h"

namespace headrace::train {
namespace {

constexpr double kRootCauseSeconds = 0.2;

// These limit how long a worker may stay in a broken group.
constexpr double kInterruptBlockedSeconds = 2;
constexpr double kInterruptWorkingSeconds = 10;
constexpr double kInterruptAgainSeconds = 1;
constexpr double kReplaceBlockedSeconds = 6;

}  // namespace

bool Coordinator::Raised::repeats(const Raised& earlier) const {
  return failure.traceback == earlier.failure.traceback && epoch == earlier.epoch &&
         steps == earlier.steps && reports == earlier.reports && max_steps == earlier.max_steps;
}

Coordinator::Coordinator(const FitOptions& options, int64_t capacity, int64_t first_generation)
    : options_(options), capacity_(capacity), generation_(first_generation - 1) {}

Coordinator::Member* Coordinator::member(WorkerId worker) {
  Member* const found = members_.find(worker);
  if (found == nullptr || found->phase == Phase::kDying) return nullptr;
  found->fresh = true;
  return found;
}

bool Coordinator::accepts_messages_from(WorkerId worker) const {
  const Member* const found = members_.find(worker);
  return found != nullptr && (found->phase != Phase::kDying || found->finished);
}

int64_t Coordinator::count(Phase phase) const {
  return std::ranges::count_if(members_, [&](const auto& it) { return it.second.phase == phase; });
}

int64_t Coordinator::wanted() const {
  const int64_t unit = workers_in_unit(options_);
  return std::min(capacity_, options_.max_workers) / unit * unit;
}

int64_t Coordinator::needed() const {
  return round_up(std::max(options_.min_workers, fewest_workers_), workers_in_unit(options_));
}

std::string Coordinator::label_of(const Member& member) const {
  return member.rank ? fmt::format("rank {} of {}", *member.rank, world_size_) : "a new worker";
}

std::vector<WorkerId> Coordinator::group() const {
  if (broken_ || count(Phase::kRunning) < world_size_) return {};
  std::vector<WorkerId> workers(world_size_);
  for (const auto& [id, member] : members_) {
    if (member.phase == Phase::kRunning) workers[*member.rank] = id;
  }
  return workers;
}

JobState Coordinator::state() const {
  if (finishing_) {
    if (!done_) return JobState::kStopping;
    if (finishing_->finish.outcome == Outcome::kFailed) return JobState::kFailed;
    return finishing_->finish.outcome == Outcome::kFinished ? JobState::kFinished
                                                            : JobState::kStopped;
  }
  if (!group().empty()) return JobState::kRunning;
  if (wanted() < needed()) return JobState::kWaiting;
  return formed_ ? JobState::kRecovering : JobState::kStarting;
}

void Coordinator::heartbeat(WorkerId worker, const message::Heartbeat& beat) {
  Member* const from = member(worker);
  if (from == nullptr) return;
  if (std::exchange(from->beat, beat).activity != beat.activity) {
    if (from->phase == Phase::kStarting) {
      from->busy_since.reset();
    } else {
      active_ = true;
    }
  }
  max_steps_ = std::max(max_steps_, beat.steps);
}

void Coordinator::launched(WorkerId worker, const std::string& host) {
  if (Member* const found = members_.find(worker)) found->host = host;
}

void Coordinator::idle(WorkerId worker, const message::Idle& idle) {
  Member* const from = member(worker);
  if (from == nullptr) return;
  if (from->phase == Phase::kRunning && from->beat.stepped) {
    smallest_group_ = std::min(smallest_group_, world_size_);
  }
  fewest_workers_ = std::min(std::max(fewest_workers_, idle.fewest_workers), smallest_group_);
  if (options_.ranks_per_slice == 1 && idle.ranks_per_slice > 1) {
    options_.ranks_per_slice = idle.ranks_per_slice;
    if (const auto obstacle = obstacle_to_units(options_)) give_up(*obstacle);
    const int64_t unit = workers_in_unit(options_);
    if (max_workers_of(options_) < needed()) {
      give_up(fmt::format("workers come in groups of {}, and too few fit this machine", unit));
    }
  }
  const bool ran = from->phase == Phase::kRunning;
  from->phase = Phase::kIdle;
  from->holdings = idle.holdings;
  from->device_lost = idle.device_lost;
  from->busy_since.reset();
  active_ = true;
  // Unless all ranks agreed to pause, the others would wait for this one for ever.
  if (ran && !pausing_ && !broken_) {
    record_failure(*from, label_of(*from) + " left its group unasked", std::nullopt);
  }
}

void Coordinator::attached(WorkerId worker) {
  if (member(worker) != nullptr) attached_ = true;
}

void Coordinator::failed(WorkerId worker, const message::Failed& failure) {
  Member* const from = member(worker);
  if (from == nullptr) return;
  record_failure(
      *from, fmt::format("{} raised an exception:\n{}", label_of(*from), failure.traceback),
      Raised{failure, from->beat.epoch, from->beat.steps, from->beat.reports, max_steps_});
  if (from->phase != Phase::kRunning) kill(worker, *from);
}

void Coordinator::returned(WorkerId worker) {
  if (member(worker) == nullptr) return;
  for (auto& [id, member] : members_) member.finished = member.phase == Phase::kRunning;
  finishing_.reset();
  end(Outcome::kFinished);
  skip_final_save_ = true;
}

void Coordinator::lost(WorkerId worker, const std::string& how) {
  const auto gone = members_.extract(worker);
  if (!gone || gone->phase == Phase::kDying) return;
  record_failure(*gone, fmt::format("{} {}", label_of(*gone), how), std::nullopt);
}

void Coordinator::withdraw(WorkerId worker) {
  if (Member* const found = members_.find(worker)) found->leaving = true;
}

bool Coordinator::withdrawn(WorkerId worker) const {
  const Member* const found = members_.find(worker);
  return found != nullptr && found->leaving;
}

void Coordinator::stop() {
  skip_final_save_ |= std::exchange(asked_to_stop_, true);
  end(Outcome::kStopped);
}

void Coordinator::give_up(const std::string& cause) {
  // A stop must end with a checkpoint, so this error turns it into a failure.
  if (finishing_ && finishing_->finish.outcome == Outcome::kStopped && !done_) finishing_.reset();
  end(Outcome::kFailed, cause);
  skip_final_save_ = true;
}

void Coordinator::end(Outcome outcome, std::string cause, std::string exception) {
  if (!finishing_) finishing_ = {.finish = {outcome, std::move(cause), std::move(exception)}};
}

void Coordinator::kill(WorkerId worker, Member& member, std::string notice) {
  const bool not_busy = member.phase == Phase::kIdle || member.finished;
  member.phase = Phase::kDying;
  commands_.emplace_back(command::Kill{worker, not_busy && member.responsive, std::move(notice)});
}

void Coordinator::kill_all(Phase phase) {
  for (auto& [id, member] : members_) {
    if (member.phase == phase) kill(id, member);
  }
}

void Coordinator::send_to_running(const message::ToWorker& message) {
  for (const auto& [id, member] : members_) {
    if (member.phase == Phase::kRunning) commands_.emplace_back(command::Send{id, message});
  }
}

void Coordinator::break_group() {
  if (std::exchange(broken_, true)) return;
  send_to_running(message::Abort{});
  active_ = true;
}

void Coordinator::record_failure(const Member& member, std::string cause,
                                 std::optional<Raised> raised) {
  if (member.phase == Phase::kSaving) {
    // If the saving worker died, the next one is asked to save. An exception would only repeat.
    saved_.reset();
    if (raised) give_up(cause);
    return;
  }
  const bool in_group = member.phase == Phase::kRunning || (member.rank && count(Phase::kRunning));
  const bool side_effect = in_group && (blamed_ || (broken_ && raised));
  if (in_group) break_group();
  if (incident_ && incident_->raised && !raised) {
    incident_ = {.cause = std::move(cause)};
  } else if (!incident_ && !side_effect) {
    incident_ = {.cause = std::move(cause), .raised = std::move(raised)};
  }
  blamed_ |= in_group;
}

void Coordinator::check_heartbeats(double now) {
  for (auto& [id, member] : members_) {
    if (std::exchange(member.fresh, false)) member.heard_at = now;
    if (member.phase == Phase::kDying || !member.heard_at) continue;
    if (now - *member.heard_at <= options_.heartbeat_timeout_seconds) continue;
    member.responsive = false;
    record_failure(member, label_of(member) + " " + was_silent(options_), std::nullopt);
    kill(id, member);
  }
}

void Coordinator::check_busy_timeouts(double now) {
  const double limit = busy_seconds(options_);
  for (auto& [id, member] : members_) {
    if (member.phase != Phase::kStarting && member.phase != Phase::kSaving) continue;
    if (!member.busy_since) member.busy_since = now;
    if (now - *member.busy_since <= limit) continue;
    record_failure(member, label_of(member) + " " + made_no_progress(limit), std::nullopt);
    kill(id, member);
  }
}

void Coordinator::check_progress(double now) {
  const auto running = [](const auto& it) { return it.second.phase == Phase::kRunning; };
  const int64_t waiting = std::ranges::count_if(
      members_, [&](const auto& it) { return running(it) && it.second.beat.waiting; });
  const int64_t busy = count(Phase::kRunning);
  const bool watched = busy > 0 && (options_.progress_timeout_seconds || waiting > 0 ||
                                    busy < world_size_ || broken_);
  if (std::exchange(active_, false) || !watched) active_at_ = now;
  const double limit = progress_seconds(options_);
  if (now - active_at_ <= limit) return;
  active_at_ = now;
  // If all ranks wait for each other, aborting the group frees them without a kill.
  const bool deadlock = waiting == busy && !broken_;
  for (auto& [id, member] : members_) {
    if (member.phase != Phase::kRunning) continue;
    if (member.beat.waiting && waiting < busy) continue;
    const std::string who = deadlock ? "the workers" : label_of(member);
    record_failure(member, who + " " + made_no_progress(limit), std::nullopt);
    if (!deadlock) kill(id, member);
  }
}

/// A worker that stays in a broken group may hold the only copy of the newest state, so it is
/// interrupted before it is replaced. One that computes or stores is in a slow step or is copying
/// its state, so only `check_progress` may kill it. None of this counts as a failure.
void Coordinator::check_stragglers(double now) {
  if (!broken_) return;
  if (!broken_since_) broken_since_ = now;
  for (auto& [id, member] : members_) {
    if (member.phase != Phase::kRunning || !member.heard_at) continue;
    // Silence says nothing about the function, and is left to `check_heartbeats`.
    if (!member.beat.blocked) member.working_at = now;
    const double blocked = *member.heard_at - std::max(member.working_at, *broken_since_);
    const bool late =
        blocked >= kInterruptBlockedSeconds || now - *broken_since_ >= kInterruptWorkingSeconds;
    if (blocked >= kReplaceBlockedSeconds && !finishing_) {
      kill(id, member,
           fmt::format("{} was blocked for {:g} s after its group had ended, and is replaced",
                       label_of(member), kReplaceBlockedSeconds));
    } else if (late && now - member.interrupted_at >= kInterruptAgainSeconds) {
      member.interrupted_at = now;
      commands_.emplace_back(command::Send{id, message::Interrupt{}});
    }
  }
}

void Coordinator::classify_failure(double now) {
  if (!incident_) return;
  if (!incident_->since) incident_->since = now;
  if (incident_->raised && now < *incident_->since + kRootCauseSeconds) return;
  const Incident incident = *std::exchange(incident_, std::nullopt);
  if (finishing_) return;
  ++failures_;
  const std::string exception = incident.raised ? incident.raised->failure.exception : "";
  if (incident.raised) {
    // If the same exception comes again with no progress in between, a retry will not help.
    const std::optional<Raised> earlier = std::exchange(last_raised_, incident.raised);
    if (incident.raised->failure.fatal || (earlier && incident.raised->repeats(*earlier))) {
      end(Outcome::kFailed, incident.cause, exception);
      return;
    }
  }
  if (failures_ > options_.max_failures) {
    end(Outcome::kFailed, too_many_failures(options_, failures_, incident.cause), exception);
    return;
  }
  commands_.emplace_back(command::Tolerate{incident.cause});
}

void Coordinator::resize_group(double now) {
  const auto leaves = [](const auto& it) {
    return it.second.leaving && it.second.phase == Phase::kRunning;
  };
  const bool shrinking =
      finishing_ || wanted() < world_size_ || std::ranges::any_of(members_, leaves);
  const bool growing = wanted() > world_size_ && count(Phase::kStarting) == 0 &&
                       count(Phase::kIdle) >= workers_in_unit(options_);
  if (!shrinking) shrinking_since_.reset();
  if (shrinking && !shrinking_since_) shrinking_since_ = now;
  if ((shrinking || growing) && !broken_ && !std::exchange(pausing_, true)) {
    send_to_running(message::Pause{});
  }
  const bool overdue = shrinking && now - *shrinking_since_ > options_.grace_seconds;
  if (overdue || (finishing_ && !attached_)) break_group();
  // A function that does not attach has no state to save, and may be stuck in its own collectives.
  if (broken_ && !attached_ && !incident_) kill_all(Phase::kRunning);
}

void Coordinator::wind_down(double now) {
  if (!finishing_->since) finishing_->since = now;
  kill_all(Phase::kStarting);
  if (now - *finishing_->since > 2 * options_.grace_seconds) kill_all(Phase::kRunning);
  if (!skip_final_save_ && (count(Phase::kRunning) > 0 || save_first())) return;
  for (const Phase phase : {Phase::kIdle, Phase::kRunning, Phase::kSaving}) kill_all(phase);
  commands_.emplace_back(finishing_->finish);
  done_ = true;
}

void Coordinator::launch_missing() {
  int64_t staying = 0;  // Dying workers count too, as they may still hold their devices.
  int64_t surplus = -wanted();
  for (auto& [id, member] : members_) {
    const bool unused = member.phase == Phase::kStarting ||
                        (member.phase == Phase::kIdle && member.holdings.empty());
    if ((!attached_ && member.phase == Phase::kIdle && member.rank) || (member.leaving && unused))
      kill(id, member);
    staying += member.leaving ? 0 : 1;
    surplus += member.leaving || member.phase == Phase::kDying ? 0 : 1;
  }
  for (auto it = members_.end(); it != members_.begin() && surplus > 0;) {
    auto& [id, member] = *--it;
    if (member.phase == Phase::kDying || member.rank || !member.holdings.empty()) continue;
    kill(id, member);
    --surplus;
  }
  if (wanted() < needed() || staying >= wanted()) return;
  std::set<int64_t> taken;
  for (const auto& [id, member] : members_) taken.insert(member.slot);
  for (int64_t slot = 0; staying < wanted(); ++slot) {
    if (taken.contains(slot)) continue;
    ++staying;
    members_.add(next_worker_).slot = slot;
    commands_.emplace_back(command::Launch{next_worker_++, slot});
  }
}

std::vector<Command> Coordinator::decide(double now) {
  if (done_) return {};
  check_heartbeats(now);
  check_busy_timeouts(now);
  check_progress(now);
  check_stragglers(now);
  classify_failure(now);
  if (count(Phase::kRunning) > 0) resize_group(now);
  if (finishing_) {
    wind_down(now);
  } else if (!incident_) {
    launch_missing();
    if (count(Phase::kRunning) == 0) form();
  }
  return std::exchange(commands_, {});
}

}  // namespace headrace::train
