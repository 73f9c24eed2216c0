#include "train/driver/driver.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/fingerprint.h"
#include "headrace/interrupt.h"
#include "train/checkpoint/checkpoint_files.h"
#include "train/driver/idle_worker_pool.h"
#include "train/driver/worker_limits.h"
#include "train/error_summary.h"
#include "train/fit_options.h"

namespace headrace::train {
namespace {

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
      store_(options, trial_),
      outbox_(std::make_shared<ReportOutbox>(store_, options)),
      coordinator_(
          options,
          std::min(options.capacity.value_or(options.max_workers), max_workers_of(options)),
          store_.first_generation()),
      allowed_(coordinator_.capacity()),
      notices_(options, trial_ ? std::optional(trial_->index) : std::nullopt),
      metric_watch_(trial_ ? trial_->metric_watch : std::make_shared<MetricWatch>(options)) {
  if (options_.on_cluster) probe_.emplace(store_.folder());
  for (const std::string& warning : store_.warnings())
    notices_.post({Notice::Kind::kWarning, warning});
  record_start();
  for (Metrics& report : outbox_->take_unconfirmed()) notices_.post_report(std::move(report));
  record_config();
  for (const auto& [index, report] : store_.history()) metric_watch_->add(report);
  check_metric();
}

void Driver::record_start() {
  status_.run_id = store_.id().empty() ? random_fingerprint() : store_.id();
  Metrics fields = {{"id", status_.run_id},
                    {"min_workers", options_.min_workers},
                    {"max_workers", options_.max_workers},
                    {"capacity", coordinator_.capacity()}};
  if (options_.metric) {
    fields["metric"] = *options_.metric;
    fields["mode"] = options_.mode == Mode::kMin ? "min" : "max";
  }
  store_.log_event("start", fields);
  // A tracker may be given the id long before the first group has formed.
  store_.flush();
  notices_.post_start(status_.run_id);
}

void Driver::record_config() {
  if (!options_.program.config) return;
  config_changes_ = store_.record_config(*options_.program.config);
  if (trial_ || config_changes_.empty()) return;
  notices_.post({Notice::Kind::kWarning,
                 fmt::format("the config of the run in '{}' has changed: {}. {}. To start afresh "
                             "and keep the stored run, pass resume=False",
                             store_.folder().path(), config_changes_,
                             store_.checkpoints().latest()
                                 ? "The run goes on from its checkpoint with the new values"
                                 : "The run has no checkpoint, so new reports replace the old")});
}

void Driver::check_metric() {
  if (auto warning = metric_watch_->take_warning())
    notices_.post({Notice::Kind::kWarning, std::move(*warning)});
}

void Driver::tell_if_nothing_ran() {
  if (trial_ || !store_.is_as_resumed() ||
      status_.steps > store_.checkpoints().newest_first().front().state.version.steps)
    return;
  if (config_changes_.empty()) {
    notices_.post_line("nothing was left to run, so the result is the old one");
    return;
  }
  notices_.post({Notice::Kind::kWarning,
                 fmt::format("nothing was left to run in '{}', so the result is the old one, which "
                             "the new config has had no effect on: {}. To train with it, pass "
                             "resume=False or another storage",
                             store_.folder().path(), config_changes_)});
}

void Driver::tell_of_lost_shard(const message::Resumed& resumed) {
  std::string_view source = resumed.steps > 0 ? "an earlier snapshot" : "its start";
  const bool one_step = !resumed.checkpoint && resumed.steps + 1 == shard_steps_;
  if (resumed.checkpoint) source = "its last checkpoint";
  store_.log_event("shard_lost", {{"steps", shard_steps_}, {"back_to", resumed.steps}});
  notices_.post({Notice::Kind::kWarning,
                 fmt::format("no worker that is left has one of the shards of step {}, so the run "
                             "goes back to {}, at step {}, and repeats the steps since{}",
                             shard_steps_, source, resumed.steps,
                             one_step ? ". A copy may not cover the code after ctx.step(): in the "
                                        "first step, or if that code changes sharded tensors"
                                      : "")});
}

std::vector<pollfd> Driver::watched() const {
  std::vector<pollfd> all;
  for (const auto& [id, worker] : workers_) {
    std::ranges::copy(worker.watched(!notices_.full()), std::back_inserter(all));
  }
  return all;
}

void Driver::collect_events() {
  for (auto it = workers_.begin(); it != workers_.end();) {
    const WorkerId id = it->first;
    WorkerProcess::WorkerEvents events = it->second.collect(!notices_.full());
    for (Notice& line : events.lines) notices_.post(std::move(line));
    for (message::FromWorker& message : events.messages) {
      // A worker that is shutting down still finishes the checkpoint that it was writing.
      const bool parting =
          it->second.shutting_down() && std::holds_alternative<message::Stored>(message);
      if (parting || coordinator_.accepts_messages_from(id))
        std::visit([&](auto& item) { this->handle(id, item); }, message);
    }
    if (events.reusable && !events.death) {
      it->second.cancel_shutdown();
      trial_->idle_workers->put(places_.at(id), std::move(it->second));
    }
    const bool gone = events.death || events.reusable;
    if (gone) {
      coordinator_.lost(id, events.death.value_or(""));
      occupied_.erase(places_.extract(id).mapped());
      bundles_.erase(id);
      throughput_.forget(id);
    }
    it = gone ? workers_.erase(it) : std::next(it);
  }
}

void Driver::apply_allocation() {
  if (!options_.on_cluster) return;
  const Allocation& allocation =
      allocation_.emplace(launcher_->allocate(finish_ ? 0 : allowed_, occupied_).value());
  if (finish_) return;
  for (const std::string& warning : allocation.warnings)
    notices_.post({Notice::Kind::kWarning, warning});
  if (allocation.failure) coordinator_.give_up(*allocation.failure);
  int64_t usable = allocation.usable();
  for (const auto& [worker, place] : places_) {
    const auto bundle = allocation.bundles.find(place);
    if (bundle == allocation.bundles.end() || bundle->second.leaving) {
      coordinator_.withdraw(worker);
    } else if (coordinator_.withdrawn(worker)) {
      // A trial can get back a bundle that it was giving up. It has room only once that worker is
      // gone.
      --usable;
    }
  }
  if (const int64_t capacity = std::min(allowed_, usable); capacity != coordinator_.capacity()) {
    coordinator_.set_capacity(capacity);
    if (allocation.settled || capacity > 0) store_.log_event("capacity", {{"capacity", capacity}});
  }
  const bool waits = allocation.settled && allowed_ >= options_.min_workers;
  if (waits && std::exchange(shown_shortage_, allocation.shortage) != allocation.shortage &&
      !allocation.shortage.empty()) {
    notices_.post_line("the run waits: " + allocation.shortage);
  }
}

int64_t Driver::place_for(const command::Launch& launch) const {
  if (!allocation_) return launch.slot + (trial_ ? trial_->first_place : 0);
  for (const auto& [place, bundle] : allocation_->bundles) {
    if (!bundle.leaving && !occupied_.contains(place)) return place;
  }
  throw Error("the cluster has no resources reserved for it");
}

void Driver::decide() {
  for (const Command& command : coordinator_.decide(now_)) {
    std::visit([this](const auto& item) { this->execute(item); }, command);
  }
}

void Driver::answer_should_continue() {
  if (awaiting_scheduler_.empty() ||
      std::ssize(awaiting_scheduler_) < awaiting_scheduler_.begin()->second.askers)
    return;
  const bool goes_on = trial_->should_continue(store_.history());
  if (!goes_on && coordinator_.state() != JobState::kStopping) {
    coordinator_.stop();
    decide();
  }
  for (const auto& [worker, request] : std::exchange(awaiting_scheduler_, {})) {
    execute(command::Send{
        worker, message::StoreReply{request.number,
                                    goes_on ? std::optional<std::string>("") : std::nullopt}});
  }
}

void Driver::poll_once() {
  // Time in which this process did not run, as on a suspended machine, must not count towards the
  // workers' timeouts.
  now_ += std::min(lap_.lap(), 4 * kPollSeconds);
  const int64_t generation = coordinator_.generation();
  const bool was_training = !coordinator_.group().empty();
  const int64_t failures = coordinator_.failures();
  try {
    collect_events();
    apply_allocation();
    store_.maintain();
  } catch (const Error& error) {
    coordinator_.give_up(error.what());
  }
  decide();
  restore_local_rank_zero();
  answer_should_continue();
  const bool changed = coordinator_.group().empty() || coordinator_.generation() != generation;
  if (was_training && changed && !pending_recovery_)
    pending_recovery_ = {.planned = true, .generation = generation};
  if (pending_recovery_ && coordinator_.failures() > failures) pending_recovery_->planned = false;
  if (notices_.wants_progress(now_)) notices_.show_progress(now_, state(), status(), throughput_);
}

void Driver::handle(WorkerId worker, const message::TimingReport& timing) {
  throughput_.handle(worker, timing, world_size_, status_);
  if (finish_) return;
  if (const auto pace = throughput_.sample(now_, timing, status_)) store_.log_event("pace", *pace);
}

void Driver::handle(WorkerId worker, const message::Heartbeat& beat) {
  coordinator_.heartbeat(worker, beat);
  if (beat.generation != coordinator_.generation() || beat.steps < status_.steps) return;
  status_.epoch = beat.epoch;
  status_.steps = beat.steps;
  status_.rows = beat.rows;
  if (!pending_recovery_ || !beat.stepped || beat.generation == pending_recovery_->generation)
    return;
  const Recovery recovery{pending_recovery_->planned, pending_recovery_->watch.seconds(),
                          world_size_};
  pending_recovery_.reset();
  status_.recoveries.push_back(recovery);
  store_.log_event(
      recovery.planned ? "resized" : "recovered",
      {{"seconds", recovery.seconds}, {"steps", beat.steps}, {"world_size", world_size_}});
}

void Driver::handle(WorkerId worker, message::Returned& returned) {
  value_ = std::move(returned.value);
  coordinator_.returned(worker);
}

void Driver::handle(WorkerId /*worker*/, const message::Resumed& resumed) {
  if (std::exchange(resumed_, true)) return;
  store_.rewind(resumed.reports);
  status_.steps = resumed.steps;
  status_.rows = resumed.rows;
  throughput_.restart(now_, status_);
  if (resumed.steps < shard_steps_) tell_of_lost_shard(resumed);
  if (!resumed.checkpoint) return;
  store_.log_event("resume", {{"name", *resumed.checkpoint}, {"steps", resumed.steps}});
  if (trial_) return;
  notices_.post_line(fmt::format("resuming from '{}'",
                                 store_.folder().path_of(checkpoint_path(*resumed.checkpoint))));
}

void Driver::handle(WorkerId /*worker*/, const message::Reported& reported) {
  metric_watch_->add(reported.metrics);
  check_metric();
  if (store_.history().contains(reported.index)) return;
  const auto [due, serial] = outbox_->add(reported.index, reported.metrics);
  store_.report(reported.index, reported.metrics, serial);
  if (due) notices_.post_report(reported.metrics);
}

void Driver::handle(WorkerId /*worker*/, const message::Warning& warning) {
  if (warnings_.insert(warning.text).second) notices_.post({Notice::Kind::kWarning, warning.text});
}

void Driver::handle(WorkerId /*worker*/, const message::Stored& stored) {
  store_.store(stored.checkpoint, stored.parts);
}

void Driver::handle(WorkerId /*worker*/, const message::Damaged& damaged) {
  notices_.post({Notice::Kind::kWarning, store_.mark_damaged(damaged.checkpoint, damaged.reason)});
}

void Driver::handle(WorkerId worker, const message::StoreRequest& request) {
  if (request.generation != coordinator_.generation()) return;
  if (request.op == message::StoreRequest::Op::kShouldContinue) {
    awaiting_scheduler_[worker] = request;
    return;
  }
  for (auto& [asker, reply] : rendezvous_.ask(worker, request)) {
    execute(command::Send{asker, std::move(reply)});
  }
}

void Driver::execute(const command::Launch& launch) {
  int64_t place = 0;
  GpuView gpus;
  try {
    place = place_for(launch);
    gpus = gpus_at(place);
    auto reusable = trial_ && trial_->idle_workers != nullptr ? trial_->idle_workers->take(place)
                                                              : std::nullopt;
    if (reusable && reusable->gpus().visible != gpus.visible) reusable.reset();
    workers_.emplace(launch.worker,
                     reusable ? std::move(*reusable) : WorkerProcess(launcher_->launch(place)));
    places_[launch.worker] = place;
    occupied_.insert(place);
  } catch (const Error& error) {
    coordinator_.lost(launch.worker, fmt::format("could not be started: {}", error.what()));
    return;
  }
  const ResourceBundle& bundle = bundles_[launch.worker] =
      allocation_ ? allocation_->bundles.at(place) : ResourceBundle();
  coordinator_.launched(launch.worker, bundle.agent);
  workers_.at(launch.worker).set_node(bundle.address);
  workers_.at(launch.worker).set_gpus(gpus);
  const message::Prepare prepare{
      .program = program_,
      .storage = store_.folder().path(),
      .records_storage = trial_ ? trial_->search_folder : store_.folder().path(),
      .storage_options = options_.storage_options,
      .durable = store_.durable(),
      .private_files = options_.private_files,
      .backend = backend_of(options_),
      .gpu = options_.use_gpu ? std::optional(gpus.index) : std::nullopt,
      .waits_for_scheduler = trial_ && trial_->should_continue,
      .heartbeat_seconds =
          std::min(allocation_ ? 0.25 : 0.1, options_.heartbeat_timeout_seconds / 4),
      .checkpoint_seconds = options_.checkpoint_seconds,
      .token = probe_ ? probe_->token() : "",
      .node = bundle.address,
      .visible_devices = gpus.visible,
      .save_frozen = options_.save_frozen,
      .shard_copies = options_.shard_copies,
      .run_id = status_.run_id};
  workers_.at(launch.worker)
      .set_name(trial_ ? fmt::format("trial {}", trial_->index) : "new worker");
  workers_.at(launch.worker).send(prepare);
}

void Driver::execute(const command::Kill& kill) {
  const auto found = workers_.find(kill.worker);
  if (found == workers_.end()) return;
  if (!kill.notice.empty()) notices_.post_line(kill.notice);
  const bool reuse = trial_ && trial_->idle_workers != nullptr && coordinator_.failures() == 0;
  kill.gently ? found->second.shut_down(reuse) : found->second.kill();
}

void Driver::execute(const command::Form& form) {
  rendezvous_ = {};
  awaiting_scheduler_.clear();
  resumed_ = false;
  world_size_ = std::ssize(form.workers);
  std::map<std::string, int64_t> ranks_of;
  for (const WorkerId worker : form.workers) ++ranks_of[bundles_.at(worker).agent];
  message::Enter enter{form.generation, 0, world_size_, threads_per_worker(options_, world_size_)};
  for (const auto& [agent, ranks] : ranks_of) {
    if (ranks == world_size_) break;
    enter.agents.push_back(agent);
    enter.agents_ranks.push_back(ranks);
  }
  for (const WorkerId worker : form.workers) {
    enter.hosts.push_back(
        std::distance(ranks_of.begin(), ranks_of.find(bundles_.at(worker).agent)));
  }
  enter.state = form.state;
  enter.shard_size = options_.shard_size;
  enter.ranks_per_slice = form.ranks_per_slice;
  shard_steps_ = form.shard_steps;
  store_.note_group(form.generation, form.state);
  std::map<std::string, int64_t> numbered;
  for (int64_t rank = 0; rank < world_size_; ++rank) {
    const std::string& agent = bundles_.at(form.workers[rank]).agent;
    enter.rank = rank;
    enter.local_rank = numbered[agent]++;
    enter.local_world_size = ranks_of.at(agent);
    enter.checkpoints = rank == 0 ? store_.checkpoints().newest_first() : std::vector<Checkpoint>();
    WorkerProcess& worker = workers_.at(form.workers[rank]);
    worker.set_name(trial_ ? fmt::format("trial {}, rank {}", trial_->index, rank)
                           : fmt::format("rank {}", rank));
    worker.send(enter);
  }
  check_local_ranks(form.workers);
  store_.log_event("group", {{"generation", form.generation}, {"world_size", world_size_}});
  store_.flush();
}

void Driver::execute(const command::Send& send) {
  message::ToWorker message = send.message;
  if (auto* const save = std::get_if<message::Save>(&message)) {
    // The large number makes this name sort after those that the generation's workers chose.
    save->name = checkpoint_name(coordinator_.generation(), 90'000'000 + save->round);
    const std::vector<Checkpoint> stored = store_.checkpoints().newest_first();
    if (!stored.empty()) save->stored = stored.front().state.version;
  }
  if (const auto found = workers_.find(send.worker); found != workers_.end()) {
    found->second.send(message);
  }
}

void Driver::execute(const command::Tolerate& tolerate) {
  store_.log_event("failure", {{"cause", tolerate.cause}, {"steps", status_.steps}});
  notices_.post_line(fmt::format("{}; recovering (failure {} of {} allowed)",
                                 summarize_error(tolerate.cause), coordinator_.failures(),
                                 options_.max_failures));
}

void Driver::execute(const command::Finish& finish) {
  finish_ = finish;
  finished_at_ = now_;
  Metrics fields = {{"state", std::string(name_of(coordinator_.state()))},
                    {"epoch", status_.epoch},
                    {"steps", status_.steps},
                    {"rows", status_.rows}};
  if (!finish.cause.empty()) fields["cause"] = finish.cause;
  fields.merge(time_fields(status_));
  if (const auto pace = throughput_.sample_short_run(now_, status_))
    store_.log_event("pace", *pace);
  store_.log_event("end", fields);
  if (coordinator_.state() == JobState::kFinished) {
    metric_watch_->note_finished_run();
    check_metric();
    tell_if_nothing_ran();
  }
  notices_.post_summary(now_, coordinator_.state(), status_);
  const std::vector<Checkpoint> stored = store_.checkpoints().newest_first();
  const int64_t unsaved = status_.steps - (stored.empty() ? 0 : stored.front().state.version.steps);
  if (finish.outcome != Outcome::kStopped || unsaved <= 0) return;
  notices_.post(
      {Notice::Kind::kWarning,
       fmt::format("the run was stopped before its last {} steps could be saved", unsaved)});
}

bool Driver::over() const {
  return finish_ && (workers_.empty() || now_ > finished_at_ + kReapSeconds);
}

void Driver::close(FitResult& result, const std::atomic<int>& stops) {
  result = {.value = std::move(value_), .status = status()};
  store_.describe(result);
  const bool failed = finish_->outcome == Outcome::kFailed;
  const InterruptScope scope([&stops, watch = Stopwatch()] {
    if (stops < 2 || watch.seconds() < kHurriedSeconds) return;
    fail<IoError>("the run was ended before its storage had taken the last writes");
  });
  try {
    probe_.reset();
    store_.close();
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
    store_.log_event("capacity", {{"capacity", allowed_}});
  }
  const int64_t minimum = round_up(options_.min_workers, workers_in_unit(options_));
  if (workers >= minimum) return;
  notices_.post_line(fmt::format(
      "the run will wait, as a capacity of {} is below its minimum of {}", workers, minimum));
}

void Driver::kill_worker(int64_t rank) {
  const std::vector<WorkerId> group = coordinator_.group();
  if (rank < 0 || rank >= std::ssize(group)) {
    fail<StateError>("no worker has rank {}: the job is {}, with {} training", rank,
                     name_of(coordinator_.state()), group.size());
  }
  workers_.at(group[rank]).kill();
  if (!pending_recovery_) pending_recovery_ = {.generation = coordinator_.generation()};
}

JobState Driver::state() const {
  const JobState state = coordinator_.state();
  if (state == JobState::kWaiting && allocation_ && !allocation_->settled) {
    return world_size_ > 0 ? JobState::kRecovering : JobState::kStarting;
  }
  // The coordinator learns of a `kill_worker` only once the process has died.
  const auto killed = [this](WorkerId id) { return workers_.at(id).killed(); };
  if (state == JobState::kRunning && std::ranges::any_of(coordinator_.group(), killed)) {
    return JobState::kRecovering;
  }
  return state;
}

JobStatus Driver::status() const {
  JobStatus status = status_;
  status.state = name_of(state());
  status.capacity = coordinator_.capacity();
  status.failures = coordinator_.failures();
  status.metrics = store_.latest_report();
  for (const WorkerId id : coordinator_.group()) {
    status.pids.push_back(workers_.at(id).pid());
    if (allocation_) status.nodes.push_back(bundles_.at(id).address);
  }
  return status;
}

}  // namespace headrace::train
