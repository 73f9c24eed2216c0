#include "train/driver/driver.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "headrace/interrupt.h"
#include "train/checkpoint/checkpoint_files.h"
#include "train/driver/idle_worker_pool.h"
#include "train/error_summary.h"
#include "train/fit_options.h"

namespace headrace::train {
namespace {

/// A killed process that is stuck in the kernel is not waited for beyond this.
constexpr double kBurialSeconds = 10;
constexpr double kHurriedSeconds = 2;

FitOptions checked(const FitOptions& options) {
  check_options(options);
  return options;
}

}  // namespace

Driver::Driver(std::shared_ptr<Launcher> launcher, std::string program, const FitOptions& options,
               std::optional<TrialOptions> trial)
    : launcher_(std::move(launcher)),
      program_(std::move(program)),
      options_(checked(options)),
      trial_(std::move(trial)),
      record_(options, trial_),
      coordinator_(
          options,
          std::min(options.capacity.value_or(options.max_workers), max_workers_of(options)),
          record_.first_generation()),
      allowed_(coordinator_.capacity()),
      bulletin_(options, trial_ ? std::optional(trial_->index) : std::nullopt) {
  if (options_.on_cluster) probe_.emplace(record_.folder());
  for (const std::string& warning : record_.warnings())
    bulletin_.post({Notice::Kind::kWarning, warning});
  record_.note("start", {{"min_workers", options.min_workers},
                         {"max_workers", options.max_workers},
                         {"capacity", coordinator_.capacity()}});
}

std::vector<pollfd> Driver::watched() const {
  std::vector<pollfd> all;
  for (const auto& [id, worker] : workers_) {
    std::ranges::copy(worker.watched(!bulletin_.full()), std::back_inserter(all));
  }
  return all;
}

void Driver::listen() {
  for (auto it = workers_.begin(); it != workers_.end();) {
    const WorkerId id = it->first;
    WorkerProcess::WorkerEvents harvest = it->second.collect(!bulletin_.full());
    for (Notice& line : harvest.lines) bulletin_.post(std::move(line));
    for (message::FromWorker& news : harvest.news) {
      // One that is let go in good order finishes the checkpoint that it was writing.
      const bool parting = it->second.dismissed() && std::holds_alternative<message::Stored>(news);
      if (parting || coordinator_.trusts(id))
        std::visit([&](auto& item) { this->hear(id, item); }, news);
    }
    if (harvest.spare && !harvest.death) {
      it->second.retain();
      trial_->spares->put(places_.at(id), std::move(it->second));
    }
    const bool gone = harvest.death || harvest.spare;
    if (gone) {
      coordinator_.lost(id, harvest.death.value_or(""));
      occupied_.erase(places_.extract(id).mapped());
      seats_.erase(id);
      pace_.forget(id);
    }
    it = gone ? workers_.erase(it) : std::next(it);
  }
}

void Driver::follow_cluster() {
  if (!options_.on_cluster) return;
  const Allocation& seating =
      seating_.emplace(launcher_->seating(finish_ ? 0 : allowed_, occupied_).value());
  if (finish_) return;
  for (const std::string& warning : seating.warnings)
    bulletin_.post({Notice::Kind::kWarning, warning});
  if (seating.failure) coordinator_.give_up(*seating.failure);
  for (const auto& [worker, place] : places_) {
    const auto seat = seating.seats.find(place);
    if (seat == seating.seats.end() || seat->second.leaving) coordinator_.withdraw(worker);
  }
  if (const int64_t capacity = std::min(allowed_, seating.usable());
      capacity != coordinator_.capacity()) {
    coordinator_.set_capacity(capacity);
    if (seating.settled || capacity > 0) record_.note("capacity", {{"capacity", capacity}});
  }
  const bool waits = seating.settled && allowed_ >= options_.min_workers;
  if (waits && std::exchange(told_shortage_, seating.shortage) != seating.shortage &&
      !seating.shortage.empty()) {
    bulletin_.tell("the run waits: " + seating.shortage);
  }
}

int64_t Driver::place_for(const command::Launch& launch) const {
  if (!seating_) return launch.slot + (trial_ ? trial_->first_place : 0);
  for (const auto& [place, seat] : seating_->seats) {
    if (!seat.leaving && !occupied_.contains(place)) return place;
  }
  throw Error("the cluster has no seat for it");
}

void Driver::decide() {
  for (const Command& command : coordinator_.decide(now_)) {
    std::visit([this](const auto& item) { this->obey(item); }, command);
  }
}

void Driver::give_verdict() {
  if (awaiting_verdict_.empty() ||
      std::ssize(awaiting_verdict_) < awaiting_verdict_.begin()->second.askers)
    return;
  const bool goes_on = trial_->judge(record_.history());
  if (!goes_on && coordinator_.state() != "stopping") {
    coordinator_.stop();
    decide();
  }
  for (const auto& [worker, question] : std::exchange(awaiting_verdict_, {})) {
    obey(command::Send{
        worker, message::StoreReply{question.number,
                                    goes_on ? std::optional<std::string>("") : std::nullopt}});
  }
}

void Driver::turn() {
  // Time in which this process did not run, as in a suspended machine, is nobody's silence.
  now_ += std::min(lap_.lap(), 4 * kTurnSeconds);
  const int64_t generation = coordinator_.generation();
  const bool was_whole = !coordinator_.group().empty();
  const int64_t failures = coordinator_.failures();
  try {
    listen();
    follow_cluster();
    record_.maintain();
  } catch (const Error& error) {
    coordinator_.give_up(error.what());
  }
  decide();
  give_verdict();
  const bool changed = coordinator_.group().empty() || coordinator_.generation() != generation;
  if (was_whole && changed && !upheaval_) upheaval_ = {.planned = true, .generation = generation};
  if (upheaval_ && coordinator_.failures() > failures) upheaval_->planned = false;
  if (bulletin_.wants_progress(now_)) bulletin_.show_progress(now_, status(), pace_);
}

void Driver::note_pace(bool last) {
  if (const auto facts = pace_.sample(now_, status_, last)) record_.note("pace", *facts);
}

void Driver::hear(WorkerId worker, const message::TimingReport& account) {
  pace_.hear(worker, account, world_size_, status_);
}

void Driver::hear(WorkerId worker, const message::Heartbeat& beat) {
  coordinator_.heard(worker, beat);
  if (beat.generation != coordinator_.generation() || beat.steps < status_.steps) return;
  status_.epoch = beat.epoch;
  status_.steps = beat.steps;
  status_.rows = beat.rows;
  if (!finish_) note_pace(/*last=*/false);
  if (!upheaval_ || !beat.stepped || beat.generation == upheaval_->generation) return;
  const Recovery recovery{upheaval_->planned, upheaval_->watch.seconds(), world_size_};
  upheaval_.reset();
  status_.recoveries.push_back(recovery);
  record_.note(recovery.planned ? "resized" : "recovered",
               {{"seconds", recovery.seconds}, {"steps", beat.steps}, {"world_size", world_size_}});
}

void Driver::hear(WorkerId worker, message::Returned& returned) {
  value_ = std::move(returned.value);
  coordinator_.returned(worker);
}

void Driver::hear(WorkerId /*worker*/, const message::Resumed& resumed) {
  if (std::exchange(resumed_, true)) return;
  record_.rewind(resumed.reports);
  status_.steps = resumed.steps;
  status_.rows = resumed.rows;
  pace_.restart(now_, status_);
  if (!resumed.checkpoint) return;
  record_.note("resume", {{"name", *resumed.checkpoint}, {"steps", resumed.steps}});
  if (trial_) return;
  bulletin_.tell(
      fmt::format("resuming from '{}'", record_.folder().path_of(place_of(*resumed.checkpoint))));
}

void Driver::hear(WorkerId /*worker*/, const message::Reported& reported) {
  if (record_.report(reported.index, reported.metrics)) bulletin_.tell_report(reported.metrics);
}

void Driver::hear(WorkerId /*worker*/, const message::Stored& stored) {
  record_.store(stored.checkpoint, stored.parts);
}

void Driver::hear(WorkerId /*worker*/, const message::Damaged& damaged) {
  bulletin_.post({Notice::Kind::kWarning, record_.distrust(damaged.checkpoint, damaged.reason)});
}

void Driver::hear(WorkerId worker, const message::StoreRequest& question) {
  if (question.generation != coordinator_.generation()) return;
  if (question.verb == message::StoreRequest::Verb::kVerdict) {
    awaiting_verdict_[worker] = question;
    return;
  }
  for (auto& [asker, answer] : rendezvous_.ask(worker, question)) {
    obey(command::Send{asker, std::move(answer)});
  }
}

void Driver::obey(const command::Launch& launch) {
  int64_t place = 0;
  try {
    place = place_for(launch);
    auto spare = trial_ && trial_->spares != nullptr ? trial_->spares->take(place) : std::nullopt;
    workers_.emplace(launch.worker,
                     spare ? std::move(*spare) : WorkerProcess(launcher_->launch(place)));
    places_[launch.worker] = place;
    occupied_.insert(place);
  } catch (const Error& error) {
    coordinator_.lost(launch.worker, fmt::format("could not be started: {}", error.what()));
    return;
  }
  const ResourceBundle& seat = seats_[launch.worker] =
      seating_ ? seating_->seats.at(place) : ResourceBundle();
  workers_.at(launch.worker).set_node(seat.address);
  const message::Prepare prepare{
      .program = program_,
      .storage = record_.folder().path(),
      .storage_options = options_.storage_options,
      .durable = record_.durable(),
      .private_files = options_.private_files,
      .backend = backend_of(options_),
      .gpu = options_.use_gpu ? std::optional(seating_ ? 0 : place) : std::nullopt,
      .judged = trial_ && trial_->judge,
      .heartbeat_seconds = std::min(seating_ ? 0.25 : 0.1, options_.heartbeat_timeout_seconds / 4),
      .checkpoint_seconds = options_.checkpoint_seconds,
      .token = probe_ ? probe_->token() : "",
      .node = seat.address,
      .visible_devices = seat.gpu};
  workers_.at(launch.worker)
      .set_name(trial_ ? fmt::format("trial {}", trial_->index) : "new worker");
  workers_.at(launch.worker).send(prepare);
}

void Driver::obey(const command::Kill& kill) {
  const auto found = workers_.find(kill.worker);
  if (found == workers_.end()) return;
  const bool reuse = trial_ && trial_->spares != nullptr && coordinator_.failures() == 0;
  kill.gently ? found->second.dismiss(reuse) : found->second.kill();
}

void Driver::obey(const command::Form& form) {
  rendezvous_ = {};
  awaiting_verdict_.clear();
  resumed_ = false;
  world_size_ = std::ssize(form.workers);
  std::map<std::string, int64_t> ranks_of;
  for (const WorkerId worker : form.workers) ++ranks_of[seats_.at(worker).agent];
  message::Enter enter{form.generation, 0, world_size_, threads_per_worker(options_, world_size_)};
  for (const auto& [agent, ranks] : ranks_of) {
    if (ranks == world_size_) break;
    enter.agents.push_back(agent);
    enter.agents_ranks.push_back(ranks);
  }
  std::map<std::string, int64_t> numbered;
  for (int64_t rank = 0; rank < world_size_; ++rank) {
    const std::string& agent = seats_.at(form.workers[rank]).agent;
    enter.rank = rank;
    enter.local_rank = numbered[agent]++;
    enter.local_world_size = ranks_of.at(agent);
    enter.checkpoints =
        rank == 0 ? record_.checkpoints().newest_first() : std::vector<Checkpoint>();
    WorkerProcess& worker = workers_.at(form.workers[rank]);
    worker.set_name(trial_ ? fmt::format("trial {}, rank {}", trial_->index, rank)
                           : fmt::format("rank {}", rank));
    worker.send(enter);
  }
  record_.note("group", {{"generation", form.generation}, {"world_size", world_size_}});
}

void Driver::obey(const command::Send& send) {
  message::ToWorker order = send.order;
  if (auto* const save = std::get_if<message::Save>(&order)) {
    // After any that the generation numbered by itself.
    save->name = checkpoint_name(coordinator_.generation(), 90'000'000 + saves_++);
    const std::vector<Checkpoint> stored = record_.checkpoints().newest_first();
    if (!stored.empty()) save->stored = stored.front().state.position;
  }
  if (const auto found = workers_.find(send.worker); found != workers_.end()) {
    found->second.send(order);
  }
}

void Driver::obey(const command::Tolerate& tolerate) {
  record_.note("failure", {{"cause", tolerate.cause}, {"steps", status_.steps}});
  bulletin_.tell(fmt::format("{}; recovering (failure {} of {} allowed)",
                             summarize_error(tolerate.cause), coordinator_.failures(),
                             options_.max_failures));
}

void Driver::obey(const command::Finish& finish) {
  finish_ = finish;
  finished_at_ = now_;
  Metrics facts = {{"state", coordinator_.state()}, {"steps", status_.steps}};
  if (!finish.cause.empty()) facts["cause"] = finish.cause;
  facts.merge(time_facts(status_));
  note_pace(/*last=*/true);
  record_.note("end", facts);
  JobStatus ending = status_;
  ending.state = coordinator_.state();
  bulletin_.conclude(now_, ending);
  const std::vector<Checkpoint> stored = record_.checkpoints().newest_first();
  const int64_t unsaved =
      status_.steps - (stored.empty() ? 0 : stored.front().state.position.steps);
  if (finish.outcome != Outcome::kStopped || unsaved <= 0) return;
  bulletin_.post(
      {Notice::Kind::kWarning,
       fmt::format("the run was stopped before its last {} steps could be saved", unsaved)});
}

bool Driver::over() const {
  return finish_ && (workers_.empty() || now_ > finished_at_ + kBurialSeconds);
}

void Driver::close(FitResult& result, const std::atomic<int>& stops) {
  result = {.value = std::move(value_), .status = status()};
  record_.describe(result);
  const bool failed = finish_->outcome == Outcome::kFailed;
  const InterruptScope scope([&stops, watch = Stopwatch()] {
    if (stops < 2 || watch.seconds() < kHurriedSeconds) return;
    fail<IoError>("the run was ended before its storage had taken the last writes");
  });
  try {
    probe_.reset();
    record_.close();
  } catch (const Error& error) {
    if (!failed) throw TrainingError(error.what());
  }
  if (failed) throw TrainingError(finish_->cause, finish_->exception);
}

void Driver::set_capacity(int64_t workers) {
  if (workers < 0) fail<ArgumentError>("the capacity must be at least 0, not {}", workers);
  if (finish_) return;
  allowed_ = std::min(workers, max_workers_of(options_));
  if (!options_.on_cluster) {
    coordinator_.set_capacity(allowed_);
    record_.note("capacity", {{"capacity", allowed_}});
  }
  if (workers >= options_.min_workers) return;
  bulletin_.tell(fmt::format("the run will wait, as a capacity of {} is below its least of {}",
                             workers, options_.min_workers));
}

void Driver::kill_worker(int64_t rank) {
  const std::vector<WorkerId> group = coordinator_.group();
  if (rank < 0 || rank >= std::ssize(group)) {
    fail<StateError>("no worker has rank {}: the job is {}, with {} training", rank,
                     coordinator_.state(), group.size());
  }
  workers_.at(group[rank]).kill();
  if (!upheaval_) upheaval_ = {.generation = coordinator_.generation()};
}

JobStatus Driver::status() const {
  JobStatus status = status_;
  status.state = coordinator_.state();
  if (status.state == "waiting" && seating_ && !seating_->settled) {
    status.state = world_size_ > 0 ? "recovering" : "starting";
  }
  status.capacity = coordinator_.capacity();
  status.failures = coordinator_.failures();
  status.metrics = record_.latest_report();
  for (const WorkerId id : coordinator_.group()) {
    const WorkerProcess& worker = workers_.at(id);
    status.pids.push_back(worker.pid());
    if (seating_) status.nodes.push_back(seats_.at(id).address);
    if (worker.killed() && status.state == "running") status.state = "recovering";
  }
  return status;
}

}  // namespace headrace::train
