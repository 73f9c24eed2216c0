#include "headrace/search.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "core/fail.h"
#include "core/stopwatch.h"
#include "train/cluster/bundle_allocator.h"
#include "train/driver/idle_worker_pool.h"
#include "train/metrics/metric_watch.h"
#include "train/metrics/score.h"
#include "tune/best_trial.h"
#include "tune/progress_table.h"
#include "tune/scheduler_runner.h"
#include "tune/search_changes.h"
#include "tune/search_plan.h"
#include "tune/search_store.h"
#include "tune/space.h"
#include "tune/trial_run.h"

namespace headrace {
namespace {

using State = Trial::State;

/// An unfinished trial may have inherited settings that it has not reported with yet. The result
/// must show those that made its score.
void restore_scored_settings(Trial& trial, const std::string& metric) {
  if (trial.state != State::kWaiting || trial.inheritances.empty()) return;
  const Inheritance& last = trial.inheritances.back();
  const auto scored = [&](const Metrics& report) { return report.contains(metric); };
  if (std::ranges::count_if(trial.history, scored) > last.reports) return;
  trial.point = last.before;
  trial.config = trial.configs_before.back();
}

class Search {
 public:
  /// `launcher` is set on one machine, and `allocator` on a cluster.
  Search(std::shared_ptr<Launcher> launcher, std::shared_ptr<BundleAllocator> allocator,
         const std::function<std::string(const Trial&)>& program_for, const SearchOptions& options,
         tune::ProgressTable::Show show)
      : launcher_(std::move(launcher)),
        allocator_(std::move(allocator)),
        program_for_(program_for),
        options_(options),
        plan_(options),
        sampler_(options.sampler ? options.sampler : random_sampler()),
        store_(options),
        past_(store_.take_past()),
        trials_(std::move(past_.trials)),
        scheduler_(options, past_.rounds),
        table_(options, plan_.until_time_is_up ? 0 : plan_.trials, std::move(show)),
        // One trial alone may have given up before its first validation.
        metric_watch_(std::make_shared<train::MetricWatch>(options.fit, /*runs=*/2)) {
    for (int64_t slot = 0; slot < plan_.slots; ++slot) free_slots_.insert(slot);
    for (const std::string& warning : past_.warnings) warn(warning);
    for (const Trial& trial : trials_) {
      const int64_t saved = std::ssize(trial.history) - past_.unsaved_reports[trial.index];
      scheduler_.set_history(trial.index, std::span(trial.history).first(saved));
      sampler_->recall(trial);
      if (trial.state != State::kWaiting) sampler_->observe(trial);
      for (const Metrics& report : trial.history) metric_watch_->add(report);
      if (trial.state == State::kFinished) metric_watch_->note_finished_run();
    }
    queue_waiting();
    changes_ = tune::describe_changes(trials_, past_.setups, options);
    if (changes_.empty()) return;
    warn(fmt::format(
        "the search in '{}' has changed since some of its trials ran: {}. Those that have ended "
        "keep their results, and are compared with the new ones. To start afresh and keep the "
        "stored search, pass resume=False",
        store_.path(), changes_));
  }

  SearchResult run() {
    try {
      pass_on_unconfirmed();
      while (!is_out_of_time() && start_trials()) wait();
      end_for_lack_of_time();
    } catch (...) {
      wind_down();
      throw;
    }
    for (Trial& trial : trials_) restore_scored_settings(trial, *options_.fit.metric);
    warn_at_end();
    idle_workers_.shut_down([this](const Notice& line) { table_.pass_on(line); });
    table_.finish(trials_);
    store_.close();
    const std::optional<int64_t> best = tune::best_of(trials_, options_.fit.mode);
    return {std::move(trials_), best, store_.path(), *options_.fit.metric};
  }

 private:
  struct Running {
    std::unique_ptr<tune::TrialRun> run;
    std::optional<int64_t> slot;
    double seconds_before = 0;
  };

  /// Passes a notice on. A warning that many trials give is shown once.
  void pass_on(const Notice& notice) {
    if (notice.kind != Notice::Kind::kWarning || warnings_.insert(notice.text).second)
      table_.pass_on(notice);
  }

  /// Passes a trial's notices on, and confirms its reports.
  void pass_on(const std::vector<Notice>& notices, train::ReportOutbox& outbox) {
    for (const Notice& notice : notices) {
      const bool confirms = notice.kind == Notice::Kind::kReport && !show_has_thrown_;
      try {
        pass_on(notice);
      } catch (...) {
        show_has_thrown_ = true;
        // A caller that follows no run by its id may throw on purpose, to pause at this report.
        if (confirms && !options_.fit.tell_start) outbox.confirm();
        outbox.save();
        throw;
      }
      if (confirms) outbox.confirm();
    }
  }

  /// Passes on what ended trials still owe. The other trials do so when they go on.
  void pass_on_unconfirmed() {
    for (const auto& [index, outbox] : std::exchange(past_.outboxes, {})) {
      std::vector<Notice> notices;
      for (Metrics& report : outbox->take_unconfirmed())
        notices.push_back(
            {.kind = Notice::Kind::kReport, .metrics = std::move(report), .trial = index});
      if (!notices.empty() && options_.fit.tell_start) {
        notices.insert(
            notices.begin(),
            {.kind = Notice::Kind::kStart, .text = trials_[index].run_id, .trial = index});
      }
      pass_on(notices, *outbox);
      outbox->save();
      store_.maintain();
    }
  }

  void warn(const std::string& text) { pass_on({Notice::Kind::kWarning, text}); }

  void warn_at_end() {
    if (!changes_.empty() && !started_any_) {
      warn(fmt::format(
          "nothing was left to run in '{}', so the result is the old one, from before these "
          "changes: {}. To run the trials again, pass resume=False or another storage",
          store_.path(), changes_));
    }
    // If only one trial has finished, it now counts for the second that will never come.
    metric_watch_->note_finished_run();
    if (const auto warning = metric_watch_->take_warning()) warn(*warning);
  }

  void queue_waiting() {
    for (const Trial& trial : trials_) {
      if (trial.state == State::kWaiting && !scheduler_.waits_for_round(trial.index))
        queue_.push_back(trial.index);
    }
  }

  /// Returns false once there is nothing left to do.
  bool start_trials() {
    while (running_.empty() && queue_.empty() && std::ssize(trials_) >= plan_.trials) {
      if (std::ranges::count(trials_, State::kWaiting, &Trial::state) == 0) return false;
      end_round();
    }
    // Slow storage must not let the trials that are still closing pile up.
    while (has_bundles() && !free_slots_.empty() && std::ssize(running_) < 4 * plan_.slots) {
      if (queue_.empty() && std::ssize(trials_) < plan_.trials) draw();
      if (queue_.empty()) break;
      start(trials_[queue_.front()]);
      queue_.pop_front();
    }
    return true;
  }

  /// Whether there are resources for another trial. On a cluster, it also asks for the bundles of
  /// the trials that could run next.
  bool has_bundles() {
    if (!allocator_) return true;
    constexpr int64_t kMaxAskedAhead = 16;
    const int64_t unstarted =
        std::ssize(queue_) + std::max<int64_t>(plan_.trials - std::ssize(trials_), 0);
    // Reused workers, and trials that wait for the next round, will need the current bundles again.
    const bool comes_back =
        options_.reuse_workers ||
        std::ranges::count(trials_, State::kWaiting, &Trial::state) > std::ssize(queue_);
    const int64_t next =
        std::min({comes_back ? plan_.trials : unstarted, std::ssize(free_slots_), kMaxAskedAhead});
    const train::Allocation free = allocator_->free_bundles(next * plan_.slot_workers);
    for (const std::string& warning : free.warnings)
      table_.pass_on({Notice::Kind::kWarning, warning});
    if (free.failure) throw TrainingError(*free.failure);
    if (running_.empty() && free.settled &&
        std::exchange(shown_shortage_, free.shortage) != free.shortage && !free.shortage.empty()) {
      table_.pass_on(
          {Notice::Kind::kErrorOutput, "headrace: the next trial waits: " + free.shortage + "\n"});
    }
    return free.usable() >= plan_.fit.min_workers;
  }

  void draw() {
    if (sampler_->exhausted(std::ssize(trials_))) {
      plan_.trials = std::ssize(trials_);
      table_.end_at(plan_.trials);
      return;
    }
    Trial trial{.index = std::ssize(trials_)};
    trial.point = sampler_->suggest(options_.space, trial.index, options_.seed);
    tune::place_on_grid(options_.space, trial.index, trial.point);
    if (!tune::contains(options_.space, trial.point)) {
      fail<ArgumentError>("the sampler's point for trial {} lies outside the space", trial.index);
    }
    trial.config = config_at(options_.space, trial.point);
    // The settings must reach storage before the trial's first checkpoint, unless they can be drawn
    // again.
    store_.note_draw(trial, /*wait=*/!sampler_->repeatable());
    queue_.push_back(trial.index);
    trials_.push_back(std::move(trial));
  }

  void start(Trial& trial) {
    const int64_t slot = *free_slots_.begin();
    train::TrialOptions trial_options = store_.trial_options_for(trial.index);
    trial_options.first_place = slot * plan_.slot_workers;
    trial_options.metric_watch = metric_watch_;
    if (options_.reuse_workers) trial_options.idle_workers = &idle_workers_;
    if (options_.scheduler) {
      trial_options.should_continue = [this, index = trial.index](const train::History& history) {
        return scheduler_.should_continue(index, history);
      };
    }
    auto run = std::make_unique<tune::TrialRun>(
        allocator_ ? allocator_->add_run(/*trial=*/true) : launcher_, program_for_(trial),
        store_.options_for(trial, plan_.fit), std::move(trial_options), wakeup_);
    running_[trial.index] = {std::move(run), slot, trial.seconds};
    free_slots_.erase(slot);
    trial.state = State::kRunning;
    started_any_ = true;
  }

  void wait() {
    wakeup_.wait({}, 0.05);
    check_cancelled();
    if (!interrupted_) store_.maintain();
    for (auto it = running_.begin(); it != running_.end();) {
      Trial& trial = trials_[it->first];
      Running& running = it->second;
      tune::TrialRun::Update update = running.run->take_update();
      trial.seconds = running.seconds_before + update.seconds;
      if (update.latest.contains(*plan_.fit.metric)) {
        trial.score = train::finite_in(update.latest, *plan_.fit.metric);
      }
      // An adaptive sampler must see this trial's result before it suggests the next, so the slot
      // stays taken until then.
      const bool free = sampler_->repeatable() ? update.vacated : update.result.has_value();
      if (free && running.slot) free_slots_.insert(*std::exchange(running.slot, std::nullopt));
      it = update.result ? running_.erase(it) : std::next(it);
      // The result is recorded first, since showing anything may throw an interrupt.
      const bool ended = update.result && conclude(trial, std::move(*update.result), update.error);
      if (update.outbox) pass_on(update.notices, *update.outbox);
      if (update.outbox && update.result) update.outbox->save();
      if (ended) table_.announce(trial);
      if (ended && !interrupted_) sampler_->observe(trial);
    }
    table_.update(trials_);
  }

  /// Records the end of a trial's run. Returns false if the trial has only paused.
  bool conclude(Trial& trial, FitResult result, const std::optional<std::string>& error) {
    tune::take_result(trial, std::move(result), plan_.fit);
    scheduler_.set_history(trial.index, trial.history);
    trial.state = scheduler_.has_stopped(trial.index) ? State::kStopped : State::kWaiting;
    if (trial.value) trial.state = State::kFinished;
    if (error && !interrupted_) {
      trial.state = State::kFailed;
      trial.error = *error;
    }
    if (trial.state == State::kWaiting) {
      if (!scheduler_.waits_for_round(trial.index)) queue_.push_back(trial.index);
      return false;
    }
    store_.note_end(trial);
    return true;
  }

  void end_round() {
    const tune::SchedulerRunner::Round round = scheduler_.end_round(trials_);
    for (const std::string& warning :
         store_.end_round(round.offspring, round.number, round.reports))
      warn(warning);
    for (const Scheduler::Offspring& offspring : round.offspring) {
      tune::inherit(trials_.at(offspring.trial), options_.space, offspring, round.reports);
    }
    queue_waiting();
  }

  [[nodiscard]] bool is_out_of_time() const {
    return options_.time_budget_seconds && since_start_.seconds() >= *options_.time_budget_seconds;
  }

  /// Tells each running trial to checkpoint and stop. Telling it twice would skip the checkpoint.
  void stop_trials() {
    if (std::exchange(stopping_, true)) return;
    for (auto& [index, running] : running_) running.run->stop();
  }

  /// Does nothing if the search is complete.
  void end_for_lack_of_time() {
    stop_trials();
    while (!running_.empty()) wait();
    const int64_t unfinished = std::ranges::count(trials_, State::kWaiting, &Trial::state);
    const int64_t undrawn =
        plan_.until_time_is_up ? 0 : std::max<int64_t>(plan_.trials - std::ssize(trials_), 0);
    if (unfinished + undrawn > 0) table_.announce_end_of_time(unfinished + undrawn);
  }

  /// Checkpoints and stops the running trials. If this is interrupted too, the destructor kills
  /// them.
  void wind_down() {
    interrupted_ = true;
    stop_trials();
    if (!running_.empty()) {
      table_.pass_on(
          {Notice::Kind::kErrorOutput, "headrace: stopping; interrupt again to stop at once\n"});
    }
    while (!running_.empty()) wait();
    table_.finish(trials_);
    store_.close();
  }

  Stopwatch since_start_;
  std::shared_ptr<Launcher> launcher_;
  std::shared_ptr<BundleAllocator> allocator_;
  const std::function<std::string(const Trial&)>& program_for_;
  const SearchOptions& options_;
  tune::SearchPlan plan_;
  std::shared_ptr<Sampler> sampler_;
  tune::SearchStore store_;
  tune::SearchStore::Past past_;
  std::vector<Trial> trials_;
  tune::SchedulerRunner scheduler_;
  tune::ProgressTable table_;
  std::shared_ptr<train::MetricWatch> metric_watch_;
  train::WakeupFd wakeup_;
  train::IdleWorkerPool idle_workers_;
  std::deque<int64_t> queue_;
  std::set<int64_t> free_slots_;
  std::map<int64_t, Running> running_;
  bool stopping_ = false;
  bool interrupted_ = false;      ///< If so, what ends a trial now may be no fault of its own.
  bool show_has_thrown_ = false;  ///< If so, reports may be dropped, and no more are confirmed.
  bool started_any_ = false;
  std::string changes_;  ///< How this search differs from the stored one, in words.
  std::set<std::string> warnings_;
  std::string shown_shortage_;
};

}  // namespace

SearchResult run_search(const ForkServer& server,
                        const std::function<std::string(const Trial&)>& program_for,
                        const SearchOptions& options,
                        const std::function<void(const Notice&)>& show) {
  return Search(server.launcher(), nullptr, program_for, options, show).run();
}

SearchResult run_search(const Cluster& cluster,
                        const std::function<std::string(const Trial&)>& program_for,
                        const SearchOptions& options,
                        const std::function<void(const Notice&)>& show) {
  SearchOptions there = options;
  there.fit = cluster.options();
  return Search(nullptr, cluster.allocator(), program_for, there, show).run();
}

}  // namespace headrace
