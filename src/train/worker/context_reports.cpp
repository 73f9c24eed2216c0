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
  bool has_folder = false;
};
HEADRACE_FIELDS(ReportPayload, metrics, has_folder)

}  // namespace

void Context::State::log(const std::string& name, double value) {
  if (loops_.repeats()) return;
  const OpenPass* const pass = current();
  const train::Logged one = {{name, {value, 1}}};
  if (pass == nullptr) train::merge(unweighed_logs_, one);
  if (pass != nullptr) train::merge(local_logs_, one, static_cast<double>(pass->rows));
}

/// Merges all ranks' metrics and logged means into one report, which it sends to the driver and
/// returns. `any_folder` says on input whether this rank passed a folder, and on output whether any
/// rank did.
Metrics Context::State::share_report(const Metrics& metrics, bool& any_folder) {
  train::merge(local_logs_, std::exchange(unweighed_logs_, {}),
               static_cast<double>(std::max<int64_t>(weight_, 1)));
  const auto all = all_gather(
      {train::CollectiveKind::kReport, wire::encode(ReportPayload{metrics, any_folder})});
  Metrics merged;
  for (int64_t rank = 0; rank < active_; ++rank) {
    auto note = wire::decode<ReportPayload>(all[rank].body);
    merged.merge(note.metrics);
    any_folder = any_folder || note.has_folder;
  }
  for (const auto& [name, mean] : std::exchange(run_.logged, {})) {
    merged.emplace(name, mean.sum / mean.weight);
  }
  if (loops_.in_epoch()) merged.emplace("epoch", epoch());
  if (snapshots_) merged.emplace("step", run_.version.steps);
  // Every rank sends the report, because any of them may be the only survivor.
  worker.driver.send(train::message::Reported{run_.reports++, merged});
  return merged;
}

void Context::State::send_timing(bool last) {
  if (!since_timing_ || (!last && since_timing_->seconds() < 0.1)) return;
  worker.loop_seconds += since_timing_->lap();
  if (last) since_timing_.reset();
  train::message::TimingReport timing;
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
  take_snapshot();
  throw Regroup();
}

void Context::State::report(const Metrics& metrics, bool save,
                            const std::optional<std::string>& folder) {
  if (folder && snapshots_) {
    fail<ArgumentError>(
        "report takes no checkpoint folder after attach: what is attached is saved by itself");
  }
  // A snapshot that is due is taken first, so that it does not count this report.
  prepare_collective();
  if (!loops_.note_report()) return;
  undo_replay_ = false;
  bool any_folder = folder.has_value();
  const Metrics merged = share_report(metrics, any_folder);
  if (snapshots_) {
    // After a recovery, the rest of a committed batch's loop body does not run again. So the
    // snapshot must count this report.
    if (after_step_ && !passes_.empty() && can_snapshot()) snapshots_->amend(run_, local_logs_);
    if (save) snapshots_->want_checkpoint(merged);
  } else {
    publish_progress(true);
  }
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
