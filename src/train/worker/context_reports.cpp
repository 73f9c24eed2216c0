#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/ipc/wire.h"
#include "headrace/fields.h"
#include "headrace/printable.h"
#include "train/checkpoint/retention.h"
#include "train/checkpoint/user_checkpoint.h"
#include "train/worker/context_state.h"

namespace headrace {
namespace {

struct ReportPayload {
  Metrics metrics;
  bool save = false;
  bool has_folder = false;
  std::map<std::string, int64_t> epochs;  ///< Of the loaders that stand at the start of one.
};
HEADRACE_FIELDS(ReportPayload, metrics, save, has_folder, epochs)

}  // namespace

train::LocalLogs* Context::State::logs() {
  // A step that no pass drives logs again what its snapshot lacks.
  const bool in_first_step = run_.arrival.at_sync && loose_batch_.counted;
  if (loops_.repeats() == train::LoopTracker::Repeat::kYes && !in_first_step) return nullptr;
  return &current_batch().logs;
}

/// Weighs what has been logged, so that the next all-gather shares it.
void Context::State::flush_logs() {
  for (OpenPass& pass : passes_) pass.batch.flush_logs(local_logs_);
  loose_batch_.flush_logs(local_logs_);
}

void Context::State::read_step_logs() {
  train::merge(run_.logged, step_logs_.take());
}

/// Merges all ranks' metrics and logged means into one report. `any_folder` says on input whether
/// this rank passed a folder, and on output whether any rank did. `save` becomes rank 0's.
Metrics Context::State::share_report(const Metrics& metrics, bool& save, bool& any_folder) {
  if (!loose_batch_.given) loose_batch_.weight = std::max(loose_batch_.weight, 1.0);
  flush_logs();
  ReportPayload own{metrics, save, any_folder};
  for (const auto& [name, progress] : run_.loaders) {
    const auto is_open = [&](const OpenPass& pass) { return pass.tracked.loader == name; };
    if (progress.cursor.position == 0 && std::ranges::none_of(passes_, is_open)) {
      own.epochs[name] = progress.cursor.epoch;
    }
  }
  const auto all = all_gather_with_buffers({train::CollectiveKind::kReport, wire::encode(own)});
  Metrics merged;
  for (int64_t rank = 0; rank < active_; ++rank) {
    auto note = wire::decode<ReportPayload>(all[rank].body);
    merged.merge(note.metrics);
    if (rank == 0) save = note.save;
    any_folder = any_folder || note.has_folder;
    // A validation that only some ranks have run moves every rank's cursor.
    for (const auto& [name, epoch] : note.epochs) {
      if (!own.epochs.contains(name)) continue;
      int64_t& own_epoch = run_.loaders.at(name).cursor.epoch;
      own_epoch = std::max(own_epoch, epoch);
    }
  }
  for (const auto& [name, mean] : std::exchange(run_.logged, {})) {
    merged.emplace(name, mean.sum / mean.weight);
  }
  if (loops_.in_epoch()) merged.emplace("epoch", epoch());
  if (snapshots_ || steps() > 0) merged.emplace("step", steps());
  return merged;
}

/// Every rank sends a report, because any of them may be the only survivor.
void Context::State::send_report(const Metrics& metrics, bool save) {
  worker.driver.send(train::message::Reported{run_.reports++, metrics});
  if (!snapshots_) return publish_progress(true);
  if (!save) return;
  snapshots_->want_checkpoint(metrics);
  checkpoint_asked_ = true;
  // The code up to the next step may change the weights.
  if (snapshots_->wants_checkpoint() && !passes_.empty()) snapshots_->materialize();
}

/// The function has gone past the recorded point without coming to it, so these are new.
void Context::State::release_held_reports() {
  if (!replay_ || replay_->held_reports.empty()) return;
  loops_.end_replay();
  for (const HeldReport& held : std::exchange(replay_->held_reports, {})) {
    send_report(held.metrics, held.save);
  }
}

void Context::State::send_timing(bool last) {
  if (!since_timing_ || (!last && since_timing_->seconds() < 0.1)) return;
  worker.loop_seconds += since_timing_->lap();
  if (last) since_timing_.reset();
  train::message::TimingReport timing{.steps = run_.version.steps, .rows = run_.rows};
  double longest_wait = 0;
  for (const auto& [name, stream] : streams_) {
    const auto [time, advice] = stream->account();
    timing.time += time;
    if (time.wait <= longest_wait) continue;
    longest_wait = time.wait;
    timing.advice =
        advice.empty() ? "" : fmt::format("with loader '{}', {}", printable(name), advice);
  }
  // The trainer's time is measured here, because loaders whose passes overlap would each count it.
  timing.time.trainer = std::max(worker.loop_seconds - timing.time.wait, 0.0);
  if (!timing.time.data_bound()) timing.advice.clear();
  if (epochs_ > 0) {
    const Cursor* const at = passes_.empty() ? nullptr : &passes_.front().tracked.cursor;
    const bool training = at != nullptr && (!snapshots_ || passes_.front().tracked.trained);
    const double within = training ? static_cast<double>(at->position) /
                                         static_cast<double>(std::max<int64_t>(at->rows, 1))
                                   : 0;
    timing.done =
        std::min((static_cast<double>(epoch()) + within) / static_cast<double>(epochs_), 1.0);
  }
  worker.driver.send(timing);
}

/// Waits for the scheduler's decision on the latest report. If the trial must stop, the driver has
/// sent `Pause` before its reply.
void Context::State::await_scheduler() {
  if (!worker.waits_for_scheduler) return;
  // A function that does not attach is killed at once, so its checkpoint must be written first.
  if (!snapshots_) worker.checkpointer.finish();
  const auto goes_on = worker.driver.ask(
      enter.generation,
      {.op = train::message::StoreRequest::Op::kShouldContinue, .askers = active_});
  if (goes_on) return;
  all_gather({train::CollectiveKind::kReport});
  if (loops_.in_epoch() || !passes_.empty() || run_.version.steps > 0) return;
  // A function without steps or epochs has no later point at which it could pause.
  take_snapshot({});
  throw Regroup();
}

void Context::State::report(const Metrics& metrics, bool save,
                            const std::optional<std::string>& folder) {
  if (folder && snapshots_) {
    fail<ArgumentError>(
        "report takes no checkpoint folder after attach: what is attached is saved by itself");
  }
  end_left_joins();
  const train::LoopTracker::Repeat repeat = loops_.note_report();
  if (repeat == train::LoopTracker::Repeat::kYes) return;
  if (reopened_ && reopened_->reported) {
    // The run has reported at this step before it returned.
    flush_logs();
    local_logs_.clear();
    return;
  }
  bool any_folder = folder.has_value();
  const Metrics merged = share_report(metrics, save, any_folder);
  if (repeat == train::LoopTracker::Repeat::kIfItArrives) {
    return replay_->held_reports.push_back({merged, save});
  }
  replay_.reset();
  send_report(merged, save);
  if (any_folder) {
    const OpenPass* const pass = current();
    train::store_user_checkpoint(
        worker, communicator(), enter.rank,
        {.name = train::checkpoint_name(enter.generation, user_checkpoints_++),
         .state = loops_.user_checkpoint_state(pass ? &pass->tracked : nullptr),
         .metrics = merged},
        folder);
  }
  await_scheduler();
  if (!any_folder || !communicator().pausing()) return;
  worker.checkpointer.finish();
  throw Regroup();
}

}  // namespace headrace
