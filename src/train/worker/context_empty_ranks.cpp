#include <utility>

#include "core/fail.h"
#include "core/ipc/wire.h"
#include "headrace/fields.h"
#include "train/worker/context_state.h"

// A rank without rows cannot run the loop body: a mean over nothing is NaN, and many models fail on
// an empty batch. So it joins the others' meetings, with true zeros for its gradients, until rank 0
// leaves the body. Then it takes rank 0's state, whatever the body has done to that.

namespace headrace {
namespace {

struct Release {
  int64_t widen_to = 0;  ///< It is for the ranks below this one.
  bool trained = false;
  bool left = false;
  bool uncommitted = false;
  bool discarded = false;
  bool buffers_apart = false;
  train::RunState run;
  std::optional<train::RunState> held;  ///< If the weights follow.
};
HEADRACE_FIELDS(Release, widen_to, trained, left, uncommitted, discarded, buffers_apart, run, held)

}  // namespace

void Context::State::release(OpenPass& pass) {
  if (!pass.widen_to) return;
  release(*std::exchange(pass.widen_to, std::nullopt), pass.route.trained, /*left=*/false);
}

void Context::State::release(int64_t widen_to, bool trained, bool left) {
  Release news{widen_to, trained, left, uncommitted_, discarded_, buffers_apart_, run_};
  const bool with_weights = updated_among_followers_;
  if (with_weights && enter.rank == 0) {
    keeper_->copy();
    news.held = workplace.held->state;
    if (news.held->position.steps != run_.position.steps) {
      fail<StateError>(
          "ranks without rows cannot follow a loop body that leaves gradients after its "
          "step; pass drop_last=True to the loader");
    }
  }
  // Without logs, which would make the others' state differ from the one that is sent.
  team().meet({train::CollectiveKind::kRelease, enter.rank == 0 ? wire::encode(news) : ""});
  if (with_weights)
    team().broadcast(enter.rank == 0 ? *workplace.held->attached : std::string_view());
  active_ = widen_to;
  if (active_ == enter.world_size) updated_among_followers_ = false;
}

bool Context::State::follow(OpenPass& pass) {
  const auto discard = [this] {
    trainable_->clear_gradients();
    note_discard();
  };
  while (true) {
    const train::GatherPayload leader = std::move(team().meet({train::CollectiveKind::kFollow})[0]);
    if (leader.occasion == train::CollectiveKind::kSyncAhead) {
      if (wire::decode<bool>(leader.body)) discard();
      reduce_gradients(std::nullopt);
      trainable_->clear_gradients();
    }
    if (leader.occasion != train::CollectiveKind::kRelease) continue;
    auto news = wire::decode<Release>(leader.body);
    std::string bytes = news.held ? team().broadcast({}) : std::string();
    if (enter.rank >= news.widen_to) continue;
    if (news.held) {
      keeper_->lose_mark();
      workplace.held = {*news.held, own_logs_,
                        std::make_shared<const std::string>(std::move(bytes))};
      trainable_->load(*workplace.held->attached);
      unmarked_ = after_step_ = pass.fresh = false;
      updated_among_followers_ = news.widen_to < enter.world_size;
    }
    if (news.discarded) discard();
    if (news.trained) itinerary_.note_training(pass.route);
    run_ = std::move(news.run);
    uncommitted_ = news.uncommitted;
    buffers_apart_ = news.buffers_apart;
    active_ = news.widen_to;
    pass.widen_to.reset();
    publish_progress(news.held.has_value());
    return news.left;
  }
}

}  // namespace headrace
