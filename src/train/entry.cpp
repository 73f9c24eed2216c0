#include "train/entry.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/random.h"
#include "train/checkpoint_shelf.h"
#include "train/own_checkpoint.h"
#include "train/wire.h"

namespace headrace {
namespace {

void merge(Logged& into, const Logged& from, double factor = 1) {
  for (const auto& [name, part] : from) {
    if (part.weight * factor == 0) continue;  // The mean of no rows is NaN.
    into[name].sum += part.sum * factor;
    into[name].weight += part.weight * factor;
  }
}

struct ReportNote {
  Metrics metrics;
  bool has_folder = false;
};

void fields(auto& each, ReportNote& it) {
  each(it.metrics, it.has_folder);
}

}  // namespace

Context::State::State(Workplace& workplace, const message::Enter& enter)
    : workplace(workplace),
      enter(enter),
      team_(std::in_place, workplace.link, enter),
      departure(agree_on_departure(workplace, *team_, enter)),
      run_(departure.state),
      itinerary_(run_),
      active_(enter.world_size) {
  if (departure.attached) own_logs_ = workplace.held->own_logs;
  publish_progress(false);
}

Team& Context::State::team() {
  if (!team_) fail<StateError>("this ctx belongs to a call of the function that has ended");
  if (unwinding_) throw Regroup();
  return *team_;
}

void Context::State::publish_progress(bool stepped) {
  workplace.link.note_progress(epoch(), run_.position.steps, run_.rows, stepped);
}

std::vector<Contribution> Context::State::meet(Contribution own) {
  workplace.copy_every_step |= updating_;
  own.logged = std::exchange(own_logs_, {});
  std::vector<Contribution> all = team().meet(std::move(own));
  for (const Contribution& part : all) merge(run_.logged, part.logged);
  return all;
}

void Context::State::require_attached(const char* call) const {
  if (trainable_ != nullptr) return;
  fail<StateError>("{} needs attach(model=..., optimizer=...) first", call);
}

void Context::State::attach(Trainable& trainable, uint64_t seed) {
  if (trainable_ != nullptr) {
    fail<StateError>("attach was called before; pass everything to one call");
  }
  workplace.link.send(message::Attached{});
  const auto seeds = meet({Occasion::kAttach, wire::encode(seed)});
  if (!departure.attached) {
    run_.seed = wire::decode<uint64_t>(seeds[0].body);
    std::string first;
    if (enter.rank == 0) {
      trainable.snapshot();
      first = trainable.save();
    }
    std::string received = team().broadcast(first);
    ++run_.position.stage;
    workplace.held = {
        run_,
        {},
        std::make_shared<const std::string>(std::move(enter.rank == 0 ? first : received))};
  }
  trainable.load(*workplace.held->attached);
  trainable.reseed(make_key(run_.seed, run_.position.steps, enter.rank));
  trainable_ = &trainable;
  keeper_.emplace(workplace, trainable, enter);
  if (const OpenPass* const pass = current()) trainable.weigh(pass->rows);
}

bool Context::State::at_rest() const {
  return keeper_ && !uncommitted_ && !updating_ && !itinerary_.behind();
}

void Context::State::mark() {
  if (!at_rest()) return;
  unmarked_ = false;
  keeper_->mark(run_, own_logs_);
}

void Context::State::pause_if_agreed() {
  if (team().pausing() && at_rest() && active_ == enter.world_size) throw Regroup();
}

void Context::State::settle() {
  if (unmarked_) mark();
  if (const auto owed = std::exchange(owed_release_, std::nullopt)) {
    release(owed->first, owed->second, /*left=*/true);
  }
}

void Context::State::count_rows(OpenPass& pass) {
  if (!std::exchange(pass.counted, true)) pending_rows_ += pass.rows;
  weight_ = pass.rows;
  uncommitted_ = true;
  itinerary_.note_training(pass.route);
}

void Context::State::note_gradient() {
  if (OpenPass* const pass = current()) count_rows(*pass);
}

/// Returns the rows behind the gradients, on all ranks together.
int64_t Context::State::reduce_gradients(std::optional<int64_t> rows) {
  if (rows) pending_rows_ = weight_ = *rows;
  merge(own_logs_, std::exchange(unweighed_logs_, {}), static_cast<double>(pending_rows_));
  std::vector<Contribution> all =
      meet({Occasion::kSync, trainable_->begin_sync(weight_), std::exchange(pending_rows_, 0)});
  for (OpenPass& pass : passes_) pass.counted = false;
  int64_t total = 0;
  std::vector<std::string> notes;
  for (Contribution& part : all) {
    total += part.rows;
    notes.push_back(std::move(part.body));
  }
  trainable_->end_sync(notes, total);
  return total;
}

void Context::State::sync_gradients(std::optional<int64_t> rows) {
  require_attached("step");
  if (rows && *rows < 0) fail<ArgumentError>("rows must be at least 0, not {}", *rows);
  itinerary_.catch_up();
  before_replay_.reset();
  OpenPass* const pass = current();
  const bool foreign = pass == nullptr && !uncommitted_;
  if (foreign) {
    // No batch request shows where its steps begin, so this is the nearest point.
    mark();
    pause_if_agreed();
  }
  settle();
  if (pass != nullptr && pending_rows_ == 0) count_rows(*pass);
  for (OpenPass& open : passes_) {
    if (open.fresh) itinerary_.note_training(open.route);
  }
  keeper_->before_update();
  if (active_ < enter.world_size) {
    meet({Occasion::kSyncAhead});
    updated_among_followers_ = true;
  }
  // Without a count, ranks weigh the same.
  const int64_t total = reduce_gradients(foreign ? rows.value_or(1) : rows);
  if (!foreign || rows) step_rows_ = std::max(step_rows_, total);
  keeper_->lose_mark();
  updating_ = true;
}

void Context::State::commit() {
  require_attached("commit");
  if (!updating_) {
    fail<StateError>("commit needs sync_gradients before it, and the update between the two");
  }
  trainable_->clear_gradients();
  run_.position = {.steps = run_.position.steps + 1};
  run_.rows += std::exchange(step_rows_, 0);
  updating_ = uncommitted_ = false;
  unmarked_ = after_step_ = buffers_apart_ = true;
  for (OpenPass& pass : passes_) pass.fresh = false;
  if (passes_.empty()) trainable_->reseed(make_key(run_.seed, run_.position.steps, enter.rank));
  publish_progress(true);
}

void Context::State::log(const std::string& name, double value) {
  if (itinerary_.repeats()) return;
  const OpenPass* const pass = current();
  const Logged one = {{name, {value, 1}}};
  if (pass == nullptr) merge(unweighed_logs_, one);
  if (pass != nullptr) merge(own_logs_, one, static_cast<double>(pass->rows));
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
  merge(own_logs_, std::exchange(unweighed_logs_, {}));
  const auto all = meet({Occasion::kReport, wire::encode(ReportNote{metrics, folder.has_value()})});
  Metrics entry;
  bool any_folder = false;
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
  workplace.link.send(message::Reported{run_.reports++, entry});
  if (keeper_) {
    // The rest of a committed batch's loop body is not run again, so this report must not be lost.
    if (after_step_ && !passes_.empty() && at_rest()) keeper_->amend(run_, own_logs_);
    if (save) keeper_->want_checkpoint(entry);
    return;
  }
  publish_progress(true);
  if (!any_folder) return;
  const OpenPass* const pass = current();
  store_own_checkpoint(workplace, team(), enter.rank,
                       {.name = checkpoint_name(enter.generation, own_checkpoints_++),
                        .state = itinerary_.own_checkpoint_state(pass ? &pass->route : nullptr),
                        .metrics = entry},
                       folder);
  if (!team().pausing()) return;
  workplace.checkpointer.finish();
  throw Regroup();
}

std::vector<std::string> Context::State::gather(const std::string& bytes) {
  settle();
  std::vector<Contribution> all = meet({Occasion::kGather, bytes});
  std::vector<std::string> bodies(active_);
  for (int64_t rank = 0; rank < active_; ++rank) bodies[rank] = std::move(all[rank].body);
  return bodies;
}

void Context::State::finish() {
  while (!passes_.empty()) leave_pass(passes_.back().id);
  if (updating_) fail<StateError>("the function returned between sync_gradients and commit");
  if (at_rest() && (unmarked_ || keeper_->wants_checkpoint())) {
    itinerary_.note_return();
    mark();
  }
  settle();
  if (keeper_) keeper_->write_checkpoint();
  workplace.checkpointer.finish();
  workplace.checkpointer.tidy();
  workplace.link.beat();
  meet({Occasion::kReturn});
}

void Context::State::close(bool keep) {
  team_.reset();
  passes_.clear();
  streams_.clear();
  std::optional<Keeper> keeper = std::move(keeper_);
  keeper_.reset();
  trainable_ = nullptr;
  if (keeper && keep) keeper->copy();
}

}  // namespace headrace
