#include "predict/dispatcher.h"

#include <algorithm>

#include "core/fail.h"
#include "core/stopwatch.h"
#include "core/thread/cancellation.h"
#include "train/driver/worker_limits.h"
#include "train/error_summary.h"
#include "train/fit_options.h"

namespace headrace::predict {
namespace {

namespace message = train::message;

constexpr int kPollMilliseconds = 50;

/// Workers that are lost within this time, as with their node, count as one failure.
constexpr double kTogetherSeconds = 1;

}  // namespace

Dispatcher::Dispatcher(TaskQueue& queue, std::shared_ptr<Launcher> launcher,
                       const std::string& program, const FitOptions& options,
                       const Prediction::Tell& tell)
    : queue_(queue),
      launcher_(std::move(launcher)),
      program_(program),
      options_(options),
      tell_(tell),
      max_workers_(train::max_workers_of(options)),
      threads_(train::threads_per_worker(
          options, std::clamp<int64_t>(queue.useful_workers(), 1, max_workers_))) {}

int64_t Dispatcher::run() {
  for (Stopwatch lap; queue_.useful_workers() > 0 || !workers_.empty(); check_cancelled()) {
    apply_allocation();
    launch_missing();
    std::vector<pollfd> watched;
    for (const auto& [rank, worker] : workers_)
      std::ranges::copy(worker.process.watched(/*output=*/true), std::back_inserter(watched));
    poll(watched.data(), watched.size(), kPollMilliseconds);
    // Time in which this process did not run must not count towards the workers' timeouts.
    now_ += std::min(lap.lap(), 4e-3 * kPollMilliseconds);
    collect_events();
  }
  return failures_;
}

void Dispatcher::collect_events() {
  for (auto it = workers_.begin(); it != workers_.end();) {
    auto& [rank, worker] = *it;
    const train::WorkerProcess::WorkerEvents events = worker.process.collect(/*output=*/true);
    for (const Notice& line : events.lines) tell_(line);
    for (const message::FromWorker& event : events.messages) {
      if (!worker.ending_since) handle(rank, worker, event);
    }
    if (events.death && !worker.ending_since) lose(rank, worker, *events.death);
    if (!worker.ending_since) check_timeouts(rank, worker);
    const bool gone =
        events.death || now_ > worker.ending_since.value_or(now_) + train::kReapSeconds;
    it = gone ? workers_.erase(it) : std::next(it);
  }
}

void Dispatcher::handle(int64_t rank, Worker& worker, const message::FromWorker& event) {
  worker.heard_at = now_;
  if (const auto* beat = std::get_if<message::Heartbeat>(&event)) {
    if (std::exchange(worker.activity, beat->activity) != beat->activity) worker.active_at = now_;
  } else if (const auto* request = std::get_if<message::StoreRequest>(&event)) {
    answer(rank, worker, *request);
  } else if (const auto* failure = std::get_if<message::Failed>(&event)) {
    lose(rank, worker, "raised an exception:\n" + failure->traceback, failure);
  } else if (const auto* warning = std::get_if<message::Warning>(&event)) {
    if (warnings_.insert(warning->text).second) tell_({Notice::Kind::kWarning, warning->text});
  } else if (std::holds_alternative<message::Idle>(event) && !std::exchange(worker.entered, true)) {
    worker.process.send(
        message::Enter{.generation = 1, .world_size = 1, .threads = threads_, .hosts = {0}});
  }
}

void Dispatcher::answer(int64_t rank, Worker& worker, const message::StoreRequest& request) {
  worker.active_at = now_;
  worker.has_model |= request.key == request::kWeights;
  // Without a task to go on with, a worker frees its resources at once.
  const bool leaves = worker.leaving_since && request.key == request::kTask;
  if (const auto reply = leaves ? std::nullopt : queue_.answer(rank, request.key, request.value)) {
    worker.process.send(message::StoreReply{request.number, reply});
    return;
  }
  worker.process.shut_down(/*stay=*/false);
  worker.ending_since = now_;
}

void Dispatcher::check_timeouts(int64_t rank, Worker& worker) {
  // A worker without a task may be loading its model.
  const double limit =
      queue_.task_of(rank) ? train::progress_seconds(options_) : train::busy_seconds(options_);
  if (now_ - worker.heard_at.value_or(now_) > options_.heartbeat_timeout_seconds) {
    lose(rank, worker, train::was_silent(options_));
  } else if (now_ - worker.active_at > limit) {
    lose(rank, worker, train::made_no_progress(limit));
  } else if (now_ - worker.leaving_since.value_or(now_) > options_.grace_seconds ||
             (queue_.useful_workers() == 0 && !worker.has_model)) {
    end(rank, worker);
  }
}

std::set<int64_t> Dispatcher::occupied_places() const {
  std::set<int64_t> places;
  for (const auto& [rank, worker] : workers_) places.insert(worker.place);
  return places;
}

void Dispatcher::apply_allocation() {
  const int64_t wanted = std::min(queue_.useful_workers(), max_workers_);
  allocation_ = launcher_->allocate(wanted, occupied_places());
  if (!allocation_ || wanted == 0) return;
  for (const std::string& warning : allocation_->warnings) tell_({Notice::Kind::kWarning, warning});
  if (allocation_->failure) throw TrainingError(*allocation_->failure);
  for (auto& [rank, worker] : workers_) {
    const auto bundle = allocation_->bundles.find(worker.place);
    const bool leaves = bundle == allocation_->bundles.end() || bundle->second.leaving;
    if (leaves && !worker.leaving_since) worker.leaving_since = now_;
  }
  const bool lacks = allocation_->usable() < std::min(wanted, options_.min_workers);
  if (lacks && allocation_->settled &&
      std::exchange(shown_shortage_, allocation_->shortage) != allocation_->shortage) {
    tell_line("the prediction is short of workers: " + allocation_->shortage);
  }
}

/// A worker keeps its place until it is gone, as it may still hold its GPU's memory.
std::optional<int64_t> Dispatcher::free_place() const {
  const std::set<int64_t> occupied = occupied_places();
  if (allocation_) {
    for (const auto& [place, bundle] : allocation_->bundles) {
      if (!bundle.leaving && !occupied.contains(place)) return place;
    }
    return std::nullopt;
  }
  for (int64_t place = 0; place < max_workers_; ++place) {
    if (!occupied.contains(place)) return place;
  }
  return std::nullopt;
}

void Dispatcher::launch_missing() {
  int64_t staying = 0;
  int64_t useful = queue_.useful_workers();
  for (const auto& [rank, worker] : workers_) {
    if (!worker.ending_since && !worker.leaving_since) ++staying;
    if (worker.leaving_since && queue_.task_of(rank)) --useful;
  }
  for (int64_t rank = 0; staying < std::min(useful, max_workers_); ++rank) {
    if (workers_.contains(rank)) continue;
    const std::optional<int64_t> place = free_place();
    if (!place) return;
    launch(rank, *place);
    ++staying;
  }
}

void Dispatcher::launch(int64_t rank, int64_t place) {
  std::optional<train::WorkerProcess> process;
  try {
    process.emplace(launcher_->launch(place));
  } catch (const Error& error) {
    count_failure(fmt::format("worker {} could not be started: {}", rank, error.what()), "");
    return;
  }
  // On a cluster a worker sees only its own GPU.
  const auto bundle = allocation_ ? allocation_->bundles.at(place) : train::ResourceBundle();
  message::Prepare prepare{
      .program = program_,
      .storage = queue_.folder().lock().subfolder().path(),
      .records_storage = queue_.folder().lock().subfolder().path(),
      .storage_options = queue_.storage_options(),
      .backend = Backend::kGloo,
      .heartbeat_seconds = std::min(0.25, options_.heartbeat_timeout_seconds / 4),
      .checkpoint_seconds = options_.checkpoint_seconds,
      .node = bundle.address,
      .visible_devices = bundle.gpu};
  if (options_.use_gpu) prepare.gpu = allocation_ ? 0 : train::gpu_at(options_, place);
  process->set_name(fmt::format("worker {}", rank));
  process->set_node(bundle.address);
  process->send(prepare);
  workers_.emplace(rank, Worker{std::move(*process), place, now_, now_});
}

void Dispatcher::end(int64_t rank, Worker& worker) {
  worker.process.kill();
  worker.ending_since = now_;
  queue_.release(rank);
}

void Dispatcher::lose(int64_t rank, Worker& worker, const std::string& how,
                      const message::Failed* raised) {
  const std::optional<Range> task = queue_.task_of(rank);
  end(rank, worker);
  const std::string rows =
      task ? fmt::format(", in the task of rows {} to {},", task->begin, task->end - 1) : "";
  const std::string cause = fmt::format("worker {}{} {}", rank, rows, how);
  const bool together =
      failed_at_ && worker.launched_at < *failed_at_ && now_ < *failed_at_ + kTogetherSeconds;
  if (raised != nullptr) {
    // If the same rows give the same exception again, a further try will not help.
    const bool repeats = !raised_.emplace(task ? task->begin : -1, raised->traceback).second;
    if (raised->fatal || (repeats && (task || !together)))
      throw TrainingError(cause, raised->exception);
  }
  if (!together && queue_.useful_workers() > 0)
    count_failure(cause, raised != nullptr ? raised->exception : "");
}

void Dispatcher::count_failure(const std::string& cause, const std::string& exception) {
  failed_at_ = now_;
  if (++failures_ > options_.max_failures) {
    throw TrainingError(train::too_many_failures(options_, failures_, cause), exception);
  }
  tell_line(fmt::format("{}; replacing it (failure {} of {} allowed)",
                        train::summarize_error(cause), failures_, options_.max_failures));
}

void Dispatcher::tell_line(const std::string& text) const {
  tell_({Notice::Kind::kErrorOutput, fmt::format("headrace: {}\n", text)});
}

}  // namespace headrace::predict
