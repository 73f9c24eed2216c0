#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <map>
#include "core/stopwatch.h"
#include "headrace/context.h"
#include "train/worker/loop_tracker.h"
#include "train/worker/restore.h"
#include "train/worker/snapshot_manager.h"

namespace headrace {

/// The workings of `Context`. Whether to mark a safe point or to meet follows from the function's
/// calls and from what meetings have told, never from timing, so all ranks decide alike.
class Context::State {
 public:
  /// Waits for the group to form.
  State(train::WorkerState& workplace, const train::message::Enter& enter, AllGather across);

  // In entry.cpp and entry_reports.cpp: attaching, steps and reports.

  void attach(std::shared_ptr<Trainable> attached, uint64_t seed);
  void note_gradient();
  void note_discard();
  void sync_gradients(std::optional<int64_t> rows);
  void commit();
  void log(const std::string& name, double value);
  void report(const Metrics& metrics, bool save, const std::optional<std::string>& folder);
  std::vector<std::string> gather(const std::string& bytes);

  /// After the function has returned: the last checkpoint, and the barrier.
  void finish();

  /// After the function has ended in any way. Stops the sums and, with `keep`, saves what it can.
  void close(bool keep);

  /// Throws Regroup once the function should be unwinding, and StateError once it has ended.
  train::Communicator& team();

  /// Runs `call`, and remembers if it throws Regroup.
  template <typename Call>
  decltype(auto) guarded(const Call& call) {
    team();
    try {
      return call();
    } catch (const Regroup&) {
      unwinding_ = true;
      throw;
    }
  }

  // In entry_loops.cpp: epochs and passes.

  std::optional<int64_t> next_epoch(int64_t count);
  void leave_epochs();
  void use(const std::string& name, std::shared_ptr<BatchStream> stream);
  int64_t begin_pass(const std::string& name);
  std::optional<Batch> next(int64_t id);
  void leave_pass(int64_t id);

  [[nodiscard]] int64_t epoch() const { return itinerary_.epoch(); }
  [[nodiscard]] const train::RunState& run() const { return run_; }

  train::WorkerState& workplace;
  const train::message::Enter enter;

 private:
  std::optional<train::Communicator> team_;

 public:
  const train::ResumePoint departure;

 private:
  struct OpenPass {
    int64_t id = 0;
    train::LoopTracker::Pass route;
    std::shared_ptr<BatchStream> stream;
    int64_t world_size = 1;
    int64_t rows = 0;  ///< Of its latest batch.
    int64_t global_rows = 0;
    bool displaced = false;           ///< Another pass has moved its loader since.
    int64_t turn = 0;                 ///< When that was given.
    bool fresh = false;               ///< Given since the last commit.
    bool counted = false;             ///< Its rows are among `pending_rows_`.
    std::optional<int64_t> widen_to;  ///< While its step has followers: the active ranks before.
  };

  std::vector<train::GatherPayload> meet(train::GatherPayload own);
  void require_attached(const char* call) const;
  void count_rows(OpenPass& pass);
  int64_t reduce_gradients(std::optional<int64_t> rows);
  Metrics share_report(const Metrics& metrics, bool& any_folder);
  void hear_verdict();
  void publish_progress(bool stepped);

  /// Ten times a second at most, unless it is the `last`.
  void give_account(bool last);

  /// What comes before any meeting that the function asks for.
  void settle();
  [[nodiscard]] bool at_rest() const;
  void mark();

  /// In the midst of the user's code, which may have put other weights in the model for a while.
  void mark_in_passing();
  void pause_if_agreed();

  [[nodiscard]] OpenPass* current();
  OpenPass& open_pass(int64_t id);
  void change_scope();
  void undo_replay();
  void check_shares(const OpenPass& pass);
  void share_buffers();
  void pass_edge(OpenPass& pass, bool followed);
  std::optional<Batch> fetch(OpenPass& pass);
  void end_pass(OpenPass& pass);
  void close_pass(OpenPass& pass);
  [[nodiscard]] bool zipped(const OpenPass& pass) const;
  bool sits_out(OpenPass& pass, const Batch& batch, bool interleaved);

  // In entry_follow.cpp: steps with fewer rows than ranks.

  void release(int64_t widen_to, bool trained, bool left);
  void release(OpenPass& pass);

  /// Returns whether the others have left the pass.
  bool follow(OpenPass& pass);

  train::RunState run_;
  train::LoopTracker itinerary_;
  std::shared_ptr<Trainable> trainable_;
  std::optional<train::SnapshotManager> keeper_;
  bool replaying_ = false;  ///< Code runs again that the restored state has already been through.
  bool unwinding_ = false;
  std::map<std::string, std::shared_ptr<BatchStream>> streams_;
  std::list<OpenPass> passes_;
  int64_t turns_ = 0;
  int64_t active_;                                        ///< Ranks from this one on are following.
  std::optional<std::pair<int64_t, bool>> owed_release_;  ///< By a pass that was left.
  bool updated_among_followers_ = false;

  train::Logged own_logs_;
  train::Logged unweighed_logs_;  ///< Made outside our batches; the weight counts calls.
  int64_t own_checkpoints_ = 0;
  int64_t epochs_ = 0;                      ///< Of the latest loop over them.
  std::optional<Stopwatch> since_account_;  ///< While the loop's time counts.

  int64_t pending_rows_ = 0;  ///< Whose gradients this rank holds.
  int64_t weight_ = 0;        ///< The rows of the last batch among those.
  int64_t step_rows_ = 0;
  bool uncommitted_ = false;    ///< Batches have made gradients since the last commit.
  bool discarded_ = false;      ///< The earlier ones were thrown away within the current batch.
  bool updating_ = false;       ///< Between `sync_gradients` and `commit`.
  bool unmarked_ = false;       ///< A commit has come since the last safe point.
  bool after_step_ = false;     ///< The loop body of a committed batch is still running.
  bool buffers_apart_ = false;  ///< A commit has come since buffers were shared.
};

}  // namespace headrace
