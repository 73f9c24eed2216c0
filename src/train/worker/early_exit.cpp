#include "train/worker/early_exit.h"

#include <fmt/format.h>

#include <utility>

namespace headrace::train {

void EarlyExit::mark() {
  if (!last_step_) last_step_.emplace();
  last_step_->scope = run_.scope;
  last_step_->loops = run_.loops;
  last_step_->loaders = run_.loaders;
  reports_at_step_ = run_.reports;
}

std::optional<std::string> EarlyExit::note_step(bool from_a_pass) {
  mark();
  left_pass_ = in_mid_pass_ = ran_out_ = at_limit_ = epoch_untouched_ = false;
  const auto peeked_at = std::exchange(peeked_at_, std::nullopt);
  peeking_steps_ = peeked_at && !from_a_pass ? peeking_steps_ + 1 : 0;
  if (peeking_steps_ == 3) {
    return fmt::format(
        "each step takes only the first batch of a new pass over ctx.data['{0}'], which is always "
        "the same one. Use `for batch in ctx.batches('{0}', steps=...)`",
        *peeked_at);
  }
  const auto loader = std::exchange(dropped_from_, std::nullopt);
  if (!loader) return std::nullopt;
  return fmt::format(
      "a training pass over ctx.data['{0}'] was left early, so the rest of that epoch's rows were "
      "dropped, and the next pass starts a new epoch. To go on where it stopped, use "
      "ctx.batches('{0}', steps=...)",
      *loader);
}

void EarlyExit::note_epoch() {
  epoch_untouched_ = true;
  if (!last_step_ || in_mid_pass_) return;
  mark();
  left_pass_ = false;
}

void EarlyExit::note_left_pass(const LoopTracker::Pass& pass, bool at_limit) {
  if (!pass.trained) {
    if (!pass.continuous) peeked_at_ = pass.loader;
    left_pass_ |= at_limit;
    return;
  }
  const bool in_epoch = run_.scope % 2 == 1;
  if (!in_epoch && !pass.continuous && !pass.at_end()) dropped_from_ = pass.loader;
  if (ran_out_) return;
  left_pass_ = true;
  in_mid_pass_ |= pass.continuous || !pass.at_end();
  at_limit_ = in_mid_pass_ && (at_limit || !in_epoch);
}

void EarlyExit::note_left_epochs() {
  if (!last_step_) return;
  const bool reported = run_.reports > reports_at_step_;
  at_limit_ |= left_pass_ || (epoch_untouched_ && !reported);
  if (!left_pass_ || in_mid_pass_ || !reported) return;
  // The limit fell on the epoch's last batch, and the function went through the rest of the epoch.
  const int64_t scope = last_step_->scope;
  if (scope + 1 != run_.scope) return;
  bool trained = false;
  for (const auto& [name, progress] : last_step_->loaders)
    trained |= progress.trained.contains(scope);
  if (!trained) return;
  mark();
  last_step_->scope = scope;
  last_step_->loops.at(scope / 2).left = false;
}

std::optional<Continuation> EarlyExit::continuation() const {
  if (!at_limit_ || !last_step_) return std::nullopt;
  Continuation continuation = *last_step_;
  continuation.reported = run_.reports > reports_at_step_;
  return continuation;
}

}  // namespace headrace::train
