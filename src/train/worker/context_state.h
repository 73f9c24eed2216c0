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

/// The implementation of `Context`, for one attempt. Whether to take a snapshot or run a collective
/// depends only on the training function's calls and on the results of earlier collectives, never
/// on timing. So all ranks decide alike.
class Context::State {
 public:
  /// Waits for the group to form.
  State(train::WorkerState& worker, const train::message::Enter& enter, AllGather cross_node);

  // context_state.cpp and context_reports.cpp implement attaching, steps and reports.

  void attach(std::shared_ptr<Trainable> attached, uint64_t seed);
  void note_gradient();
  void note_discard();
  void sync_gradients(std::optional<int64_t> rows);
  void commit();
  void log(const std::string& name, double value);
  void report(const Metrics& metrics, bool save, const std::optional<std::string>& folder);
  std::vector<std::string> gather(const std::string& bytes);

  /// Called after the function has returned. Writes the last checkpoint, and waits for all ranks.
  void finish();

  /// Called after the function has ended in any way. Stops the all-reduces and, with `keep`,
  /// materialises the latest snapshot.
  void close(bool keep);

  /// Throws Regroup once the function should be unwinding, and StateError once it has ended.
  train::Communicator& communicator();

  /// Runs `call`, and remembers if it throws Regroup.
  template <typename Call>
  decltype(auto) guarded(const Call& call) {
    communicator();
    try {
      return call();
    } catch (const Regroup&) {
      unwinding_ = true;
      throw;
    }
  }

  // context_loops.cpp implements epochs and passes.

  std::optional<int64_t> next_epoch(int64_t count);
  void leave_epochs();
  void use(const std::string& name, std::shared_ptr<BatchStream> stream);
  int64_t begin_pass(const std::string& name);
  std::optional<Batch> next(int64_t id);
  void leave_pass(int64_t id);

  [[nodiscard]] int64_t epoch() const { return loops_.epoch(); }
  [[nodiscard]] const train::RunState& run() const { return run_; }

  train::WorkerState& worker;
  const train::message::Enter enter;

 private:
  std::optional<train::Communicator> communicator_;

 public:
  const train::ResumePoint resume_point;

 private:
  struct OpenPass {
    int64_t id = 0;
    train::LoopTracker::Pass tracked;
    std::shared_ptr<BatchStream> stream;
    int64_t world_size = 1;
    int64_t rows = 0;  ///< This rank's rows in the latest batch.
    int64_t global_rows = 0;
    bool displaced = false;     ///< Another pass has moved the loader's cursor since then.
    int64_t last_batch_at = 0;  ///< The value of `clock_` at the latest batch.
    bool fresh = false;         ///< The latest batch came after the last commit.
    bool counted = false;       ///< The latest batch's rows are in `pending_rows_`.
    /// While ranks without rows join this pass's step with zeros, the value that `active_` had
    /// before.
    std::optional<int64_t> active_before;
  };

  std::vector<train::GatherPayload> all_gather(train::GatherPayload own);
  void require_attached(const char* call) const;
  void count_rows(OpenPass& pass);
  int64_t reduce_gradients(std::optional<int64_t> rows);
  Metrics share_report(const Metrics& metrics, bool& any_folder);
  void await_scheduler();
  void publish_progress(bool stepped);

  /// Sends a `TimingReport`. Except for the `last`, it sends at most ten a second.
  void send_timing(bool last);

  /// Takes a snapshot that is due and ends a pending join. It runs before any collective that the
  /// function asks for.
  void prepare_collective();
  [[nodiscard]] bool can_snapshot() const;
  void take_snapshot();

  /// Takes the last commit's snapshot if it is still due, unless the user's code has put other
  /// weights in the model since.
  void snapshot_if_due();
  void pause_if_agreed();

  [[nodiscard]] OpenPass* current();
  OpenPass& open_pass(int64_t id);
  void change_scope();
  void undo_replay();
  void check_shares(const OpenPass& pass);
  void broadcast_buffers();
  void between_batches(OpenPass& pass, bool joined);
  std::optional<Batch> fetch(OpenPass& pass);
  void end_pass(OpenPass& pass);
  void close_pass(OpenPass& pass);
  [[nodiscard]] bool zipped(const OpenPass& pass) const;
  bool begin_join(OpenPass& pass, const Batch& batch, bool interleaved);

  // context_empty_ranks.cpp implements steps that have fewer rows than ranks.

  void end_join(int64_t active_before, bool trained, bool left);
  void end_join(OpenPass& pass);

  /// Joins the other ranks' collectives until their loop body ends. Returns whether they broke out
  /// of the pass.
  bool join_without_rows(OpenPass& pass);

  train::RunState run_;
  train::LoopTracker loops_;
  std::shared_ptr<Trainable> trainable_;
  std::optional<train::SnapshotManager> snapshots_;
  /// The function is replaying code whose effects the restored state already has, so the state must
  /// be loaded again afterwards.
  bool undo_replay_ = false;
  bool unwinding_ = false;
  std::map<std::string, std::shared_ptr<BatchStream>> streams_;
  std::list<OpenPass> passes_;
  int64_t clock_ = 0;
  int64_t active_;  ///< The ranks from this one on have no rows in the current step.
  /// The first two arguments of the `end_join` that is still due after a break.
  std::optional<std::pair<int64_t, bool>> pending_end_join_;
  bool updated_during_join_ = false;

  train::Logged local_logs_;
  /// Values logged outside a pass. Their weight counts calls, not rows.
  train::Logged unweighed_logs_;
  int64_t user_checkpoints_ = 0;
  int64_t epochs_ = 0;                     ///< The count that was last passed to `next_epoch`.
  std::optional<Stopwatch> since_timing_;  ///< Runs from the first epoch or pass on.

  int64_t pending_rows_ = 0;  ///< The rows whose gradients this rank has accumulated.
  int64_t weight_ = 0;        ///< The rows of the last batch among those.
  int64_t step_rows_ = 0;
  bool uncommitted_ = false;       ///< Batches have made gradients since the last commit.
  bool discarded_ = false;         ///< Earlier gradients were cleared during the current batch.
  bool updating_ = false;          ///< Between `sync_gradients` and `commit`.
  bool snapshot_due_ = false;      ///< There was a commit after the last snapshot.
  bool after_step_ = false;        ///< The loop body of a committed batch is still running.
  bool buffers_diverged_ = false;  ///< There was a commit after the last buffer broadcast.
};

}  // namespace headrace
