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

struct ReportNote {
  Metrics metrics;
  bool has_folder = false;
};
HEADRACE_FIELDS(ReportNote, metrics, has_folder)

}  // namespace

void Context::State::log(const std::string& name, double value) {
  if (itinerary_.repeats()) return;
  const OpenPass* const pass = current();
  const train::Logged one = {{name, {value, 1}}};
  if (pass == nullptr) train::merge(unweighed_logs_, one);
  if (pass != nullptr) train::merge(own_logs_, one, static_cast<double>(pass->rows));
}

/// Returns the history's entry. `any_folder` comes in as this rank's, and goes out as all ranks'.
Metrics Context::State::share_report(const Metrics& metrics, bool& any_folder) {
  train::merge(own_logs_, std::exchange(unweighed_logs_, {}),
               static_cast<double>(std::max<int64_t>(weight_, 1)));
  const auto all =
      meet({train::CollectiveKind::kReport, wire::encode(ReportNote{metrics, any_folder})});
  Metrics entry;
  for (int64_t rank = 0; rank < active_; ++rank) {
    auto note = wire::decode<ReportNote>(all[rank].body);
    entry.merge(note.metrics);
    any_folder = any_folder || note.has_folder;
  }
  for (const auto& [name, mean] : std::exchange(run_.logged, {})) {
    entry.emplace(name, mean.sum / mean.weight);
  }
  if (itinerary_.in_epoch()) entry.emplace("epoch", epoch());
  if (keeper_) entry.emplace("step", run_.position.steps);
  // From every rank, as any of them may be the only one to get past this point.
  workplace.link.send(train::message::Reported{run_.reports++, entry});
  return entry;
}

void Context::State::give_account(bool last) {
  if (!since_account_ || (!last && since_account_->seconds() < 0.1)) return;
  workplace.loop_seconds += since_account_->lap();
  if (last) since_account_.reset();
  train::message::TimingReport account;
  double longest_wait = 0;
  for (const auto& [name, stream] : streams_) {
    const auto [time, advice] = stream->account();
    account.time += time;
    if (time.wait <= longest_wait) continue;
    longest_wait = time.wait;
    account.advice =
        advice.empty() ? "" : fmt::format("with loader '{}', {}", printable(name), advice);
  }
  // Loaders whose passes overlap would each count the same work.
  account.time.trainer = std::max(workplace.loop_seconds - account.time.wait, 0.0);
  if (!account.time.data_bound()) account.advice.clear();
  if (epochs_ > 0) {
    const Cursor* const at = passes_.empty() ? nullptr : &passes_.front().route.cursor;
    const bool training = at != nullptr && (!keeper_ || passes_.front().route.trained);
    const double within = training ? static_cast<double>(at->position) /
                                         static_cast<double>(std::max<int64_t>(at->rows, 1))
                                   : 0;
    account.done =
        std::min((static_cast<double>(epoch()) + within) / static_cast<double>(epochs_), 1.0);
  }
  workplace.link.send(account);
}

/// A trial that is turned down has been asked to pause by the time that it hears so.
void Context::State::hear_verdict() {
  if (!workplace.judged) return;
  // A function that does not attach is killed on the spot, so its checkpoint must be whole.
  if (!keeper_) workplace.checkpointer.finish();
  const auto goes_on = workplace.link.ask(
      enter.generation, {.verb = train::message::StoreRequest::Verb::kVerdict, .askers = active_});
  if (goes_on) return;
  meet({train::CollectiveKind::kReport});
  if (itinerary_.in_epoch() || !passes_.empty() || run_.position.steps > 0) return;
  // A function without steps or epochs has no other edge to leave at.
  mark();
  throw Regroup();
}

void Context::State::report(const Metrics& metrics, bool save,
                            const std::optional<std::string>& folder) {
  if (folder && keeper_) {
    fail<ArgumentError>(
        "report takes no checkpoint folder after attach: what is attached is saved by itself");
  }
  // The safe point comes first: this report is not among those that it has seen.
  settle();
  if (!itinerary_.note_report()) return;
  replaying_ = false;
  bool any_folder = folder.has_value();
  const Metrics entry = share_report(metrics, any_folder);
  if (keeper_) {
    // The rest of a committed batch's loop body is not run again, so this report must not be lost.
    if (after_step_ && !passes_.empty() && at_rest()) keeper_->amend(run_, own_logs_);
    if (save) keeper_->want_checkpoint(entry);
  } else {
    publish_progress(true);
  }
  if (any_folder) {
    const OpenPass* const pass = current();
    train::store_user_checkpoint(
        workplace, team(), enter.rank,
        {.name = train::checkpoint_name(enter.generation, own_checkpoints_++),
         .state = itinerary_.own_checkpoint_state(pass ? &pass->route : nullptr),
         .metrics = entry},
        folder);
  }
  hear_verdict();
  if (!any_folder || !team().pausing()) return;
  workplace.checkpointer.finish();
  throw Regroup();
}

}  // namespace headrace
