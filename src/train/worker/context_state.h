#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/stopwatch.h"
#include "headrace/context.h"
#include "train/worker/batch_weight.h"
#include "train/worker/early_exit.h"
#include "train/worker/generator_seeds.h"
#include "train/worker/lookahead.h"
#include "train/worker/loop_tracker.h"
#include "train/worker/restore.h"
#include "train/worker/snapshot_manager.h"
#include "train/worker/step_machine.h"

namespace headrace {

/// The implementation of `Context`, for one attempt. It feeds the function's calls as events to the
/// state machine of "step_machine.h", and takes snapshots by the phase.
///
/// A snapshot is taken only at a place to which the function is sure to come back when it is called
/// again: before a training batch, at the end of an epoch, at the end of a training pass within
/// one, and in the `sync_gradients` of a step that no managed loader drives. Whether to run a
/// collective depends only on the function's calls and on the results of earlier collectives, never
/// on timing. So all ranks decide alike.
class Context::State {
 public:
  /// Waits for the group to form.
  State(train::WorkerState& worker, const train::message::Enter& enter,
        train::CrossNode cross_node);

  // context_state.cpp implements the attempt's life.

  /// Calls the training function, writes the last checkpoint, and waits for all ranks.
  std::string call(const std::function<std::string()>& function);

  /// Called after the function has ended in any way. Stops the all-reduces and, with `keep`,
  /// materialises the latest snapshot.
  void close(bool keep);

  void attach(std::shared_ptr<Trainable> attached, uint64_t seed);
  std::vector<std::string> gather(const std::string& bytes);
  void warn(const std::string& text);
  void keep_ranks_in_step() { joins_steps_ = false; }
  [[nodiscard]] bool batch_is_empty();
  void wish(train::Wish wish) { own_wishes_ |= wish; }

  /// Throws Regroup once the function should be unwinding, and StateError once it has ended.
  train::Communicator& communicator();

  /// Runs `call`, and remembers if it throws Regroup.
  template <typename Call>
  decltype(auto) guarded(const Call& call) {
    communicator();
    try {
      return call();
    } catch (const Regroup&) {
      if (attempt_ == train::AttemptPhase::kRunning) attempt_ = train::AttemptPhase::kUnwinding;
      throw;
    }
  }

  // context_steps.cpp implements weights and steps.

  void weigh(double weight);
  bool note_gradient();
  void note_discard();
  void sync_gradients(std::optional<int64_t> rows);
  void commit();

  // context_reports.cpp implements logs and reports.

  /// Returns where to log, or null if an earlier attempt has logged this.
  train::LocalLogs* logs();
  void report(const Metrics& metrics, bool save, const std::optional<std::string>& folder);

  // context_loops.cpp implements epochs and passes, and context_data.cpp `use`.

  std::optional<int64_t> next_epoch(int64_t count);
  void leave_epochs();
  void use(const std::string& name, std::shared_ptr<BatchStream> stream);
  int64_t begin_pass(const std::string& name, std::optional<int64_t> loop);
  int64_t begin_batches(const std::string& name, std::optional<int64_t> steps,
                        std::optional<int64_t> loop);
  std::optional<Batch> next(int64_t id);
  void leave_pass(int64_t id);
  int64_t batch_step();

  [[nodiscard]] int64_t epoch() const { return loops_.epoch(); }
  [[nodiscard]] const train::RunState& run() const { return run_; }

  /// The function's own view of the step count. A loop that it leaves right after has met a limit.
  int64_t read_steps();

  train::WorkerState& worker;
  const train::message::Enter enter;

 private:
  std::optional<train::Communicator> communicator_;

 public:
  const train::ResumePoint resume_point;

 private:
  static bool is_by_hand(int64_t loop) { return loop == kByHand || loop == kByCount; }

  struct OpenPass {
    int64_t id = 0;
    int64_t loop = 0;
    train::LoopTracker::Pass tracked;
    std::shared_ptr<BatchStream> stream;
    int64_t world_size = 1;
    int64_t rows = 0;  ///< This rank's rows in the latest batch.
    int64_t global_rows = 0;
    int64_t step = 0;
    train::BatchWeight batch;
    bool displaced = false;     ///< Another pass has moved the loader's cursor since then.
    int64_t last_batch_at = 0;  ///< The value of `clock_` at the latest batch.
    bool fresh = false;         ///< The latest batch belongs to the step that is under way.
    int64_t began_at_step = 0;
    std::string generators;  ///< As they were when it began.
    train::Lookahead lookahead;

    [[nodiscard]] bool by_hand() const { return is_by_hand(loop); }
  };

  /// A loop body that the ranks without rows sit out, as seen by the ranks that run it.
  struct Join {
    int64_t pass = 0;
    int64_t active_before = 0;
    bool by_hand = false;
    bool silent = true;    ///< No collective has run in it yet.
    bool updated = false;  ///< It holds an update, so the other ranks need the attached state.
    /// Set once the function has left the pass. It holds whether that was trained on.
    std::optional<bool> left;
    train::SharedState attached;  ///< Rank 0's state when it left the pass.
  };
  enum class JoinOutcome : uint8_t { kNextBatch, kLeft, kReturned, kRunTheBody };

  /// A report that an earlier attempt has made if the function comes back to its recorded point.
  struct HeldReport {
    Metrics metrics;
    bool save = false;
  };

  void advance(train::StepEvent event) { phase_ = train::after(phase_, event); }
  [[nodiscard]] int64_t steps() const;
  void require_attached(const char* call) const;
  void restore(Trainable& trainable, const std::vector<std::string>& shard_keys);
  void finish();
  void save_last_state();
  void reopen();
  void publish_progress(bool stepped);

  /// Sends a `TimingReport`. Except for the `last`, it sends at most ten a second.
  void send_timing(bool last);

  /// Also shares the logged values and wishes, and compares the ranks' snapshots.
  std::vector<train::GatherPayload> all_gather(train::GatherPayload own);

  /// Also gives every rank the buffers of rank 0.
  std::vector<train::GatherPayload> all_gather_with_buffers(train::GatherPayload own);
  void compare_snapshots(const std::vector<train::GatherPayload>& all);
  [[nodiscard]] bool wished(train::Wish wish) const { return (wishes_ & wish) != 0; }

  template <typename... Place>
  void reseed(Place... place) {
    if (seeds_) seeds_->reseed(place...);
  }

  // context_snapshots.cpp decides where the run can resume.

  [[nodiscard]] bool can_snapshot() const;
  [[nodiscard]] bool redoes_epoch() const;
  [[nodiscard]] bool resumes_after(const OpenPass& pass) const;
  [[nodiscard]] train::Arrival arrival_at(const OpenPass& pass) const;
  bool has_unshared();
  void share();
  void share_if_needed();
  void take_snapshot(const train::Arrival& arrival);
  void end_step(const train::Arrival& arrival);
  void propose_snapshot(const OpenPass& pass);
  void defer_checkpoint();
  void pause_if_agreed(const std::optional<train::Arrival>& arrival);
  void undo_replay();
  void arrive();

  train::BatchWeight& current_batch();
  static bool shares_gradient(const OpenPass& other, const train::BatchWeight& batch);
  void announce_weight();
  void note_training(OpenPass& pass);
  void begin_unmanaged_step();
  void begin_managed_step();
  void apply_rows(int64_t rows);
  int64_t reduce_gradients();

  void flush_logs();
  void read_step_logs();
  Metrics share_report(const Metrics& metrics, bool& save, bool& any_folder);
  void send_report(const Metrics& metrics, bool save);
  void release_held_reports();
  void await_scheduler();

  [[nodiscard]] OpenPass* current();
  OpenPass& open_pass(int64_t id);
  void change_scope();
  void end_epoch(int64_t count);
  bool prepare_pass(const std::string& name, int64_t loop);
  int64_t add_pass(train::LoopTracker::Pass tracked, int64_t loop);
  [[nodiscard]] bool finished(const OpenPass& pass) const;
  [[nodiscard]] bool counts_as_step(const OpenPass& pass) const;
  std::optional<Batch> fetch(OpenPass& pass);
  void take_batch(OpenPass& pass, const Batch& batch);
  void between_batches(OpenPass& pass);
  void end_pass(OpenPass& pass);
  void close_pass(OpenPass& pass);

  // context_draws.cpp makes random draws a function of their place in the run.

  void reseed_for_scope();
  void reseed_for_batch(const OpenPass& pass);
  void reseed_after(const OpenPass& pass);

  // context_empty_ranks.cpp implements steps that have fewer rows than ranks.

  /// Returns whether this rank sits the batch out. `previous` gave the batch before it.
  bool begin_join(OpenPass& pass, const OpenPass* previous);
  void leave_join(const OpenPass& pass);

  /// Ends the join of `pass` if it has one, and those of any passes that the function has left.
  void end_join(const OpenPass& pass);
  void end_left_joins(JoinOutcome outcome = JoinOutcome::kLeft);

  /// Makes the other ranks run the loop body after all, if its step also draws on a pass of `loop`.
  void call_off_join(int64_t loop, int64_t pass);
  void end_last_join(JoinOutcome outcome, bool trained);
  train::SharedState attached_for_join();
  void join_step(bool discarded);

  /// Joins the other ranks' collectives until their loop body ends.
  JoinOutcome join_without_rows(OpenPass& pass);

  train::AttemptPhase attempt_ = train::AttemptPhase::kRunning;
  train::StepPhase phase_ = train::StepPhase::kSaved;
  train::RunState run_;
  train::LoopTracker loops_;
  train::EarlyExit early_exit_;
  std::shared_ptr<Trainable> trainable_;
  std::optional<train::ShardGroup> shards_;
  std::optional<train::SnapshotManager> snapshots_;
  std::optional<train::GeneratorSeeds> seeds_;

  /// What the function has to make up for when it is back at the recorded point.
  struct Replay {
    bool undo = false;  ///< The restored state already has the effects of the code on the way.
    std::vector<HeldReport> held_reports;
  };
  std::optional<Replay> replay_;
  /// Set from reopening a run that had returned until its next step.
  std::optional<train::Continuation> reopened_;
  std::optional<int64_t> reopened_at_;

  uint8_t own_wishes_ = 0;
  uint8_t wishes_ = 0;  ///< The wishes that the group has agreed on.

  /// A snapshot that is proposed. The next step confirms it if its pass has been trained on.
  struct Proposal {
    int64_t pass = 0;
    bool trained = false;
  };
  std::optional<Proposal> proposal_;
  bool checkpoint_asked_ = false;  ///< Whether a report has asked for one since the last snapshot.
  int64_t compare_from_ = 0;       ///< The step from which the ranks' snapshots are compared.

  std::map<std::string, std::shared_ptr<BatchStream>> streams_;
  std::list<OpenPass> passes_;
  int64_t clock_ = 0;
  int64_t steps_read_at_ = -1;  ///< The value of `clock_`.
  std::optional<int64_t> last_batch_step_;
  std::optional<std::string> counted_loader_;  ///< Its batches are `RunState::batches`.

  int64_t active_;           ///< The ranks from this one on have no rows in the current step.
  bool joins_steps_;         ///< If false, those get an empty batch instead.
  std::vector<Join> joins_;  ///< The innermost is last.

  train::BatchWeight loose_batch_;  ///< Stands for batches that come from no managed loader.
  train::StepTotal total_;
  double announced_weight_ = 1;  ///< What the trainable takes its gradients to count for.
  int64_t step_rows_ = 0;
  int64_t discards_ = 0;  ///< How often gradients were cleared during the current batch.

  train::LocalLogs local_logs_;  ///< What this rank has logged and not yet shared.
  /// What the only worker had logged by its last step. It belongs in `run_`, and is read just
  /// before that is used, so that a GPU can work on while the host takes the snapshot.
  train::LocalLogs step_logs_;
  int64_t user_checkpoints_ = 0;
  int64_t epochs_ = 0;                     ///< The count that was last passed to `next_epoch`.
  std::optional<Stopwatch> since_timing_;  ///< Runs from the first epoch, pass or step on.
};

}  // namespace headrace
