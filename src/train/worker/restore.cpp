#include "train/worker/restore.h"

#include "core/fail.h"
#include "core/ipc/wire.h"
#include "headrace/fields.h"

namespace headrace::train {
namespace {

struct Announcement {
  std::optional<RunState> held;
  std::optional<Checkpoint> own;
  std::optional<std::string> checkpoint;  ///< That either comes from.
};
HEADRACE_FIELDS(Announcement, held, own, checkpoint)

/// Rank 0's part. Returns the checkpoint that it has loaded, if any.
const Checkpoint* choose(WorkerState& workplace, const message::Enter& enter,
                         ResumePoint& departure) {
  std::optional<Snapshot>& held = workplace.held;
  std::optional<std::string> damage;
  for (const Checkpoint& checkpoint : enter.checkpoints) {
    if (checkpoint.attached) workplace.checkpointer.latest = checkpoint.state.position;
    if (held && held->state.position >= checkpoint.state.position) return nullptr;
    try {
      if (checkpoint.attached) {
        held = workplace.checkpointer.read(checkpoint);
      } else {
        departure.own_folder = workplace.checkpointer.fetch(checkpoint, /*verify=*/true);
      }
      return &checkpoint;
    } catch (const DataError& error) {
      workplace.link.send(message::Damaged{checkpoint.name, error.what()});
      workplace.checkpointer.latest.reset();
      damage = error.what();
    }
  }
  if (damage && !held) {
    fail<DataError>(
        "every checkpoint of the run is damaged (the oldest: {}). Remove its folder "
        "'checkpoints' to start afresh, or pass another storage",
        *damage);
  }
  return nullptr;
}

}  // namespace

ResumePoint restore_group_state(WorkerState& workplace, Communicator& team,
                                const message::Enter& enter) {
  ResumePoint departure;
  Announcement news;
  std::optional<Snapshot>& held = workplace.held;
  if (enter.rank == 0) {
    const Checkpoint* const loaded = choose(workplace, enter, departure);
    if (departure.own_folder) news.own = *loaded;
    if (held && !news.own) news.held = held->state;
    if (loaded != nullptr) news.checkpoint = loaded->name;
  }
  news =
      wire::decode<Announcement>(team.meet({CollectiveKind::kStart, wire::encode(news)})[0].body);
  if (news.own) {
    departure.state = news.own->state;
    if (enter.rank != 0) departure.own_folder = workplace.checkpointer.fetch(*news.own, false);
  }
  if (news.held) {
    departure.state = *news.held;
    std::string bytes = team.broadcast(enter.rank == 0 ? *held->attached : std::string_view());
    if (enter.rank != 0) {
      const bool level = held && held->state.position == news.held->position;
      held = {*news.held, level ? held->own_logs : Logged{},
              std::make_shared<const std::string>(std::move(bytes))};
    }
  }
  const RunState& start = departure.state;
  workplace.link.send(
      message::Resumed{start.position.steps, start.rows, start.reports, news.checkpoint});
  departure.attached = news.held.has_value();
  departure.resumed = news.held || news.own;
  return departure;
}

}  // namespace headrace::train
