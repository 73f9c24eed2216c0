#pragma once

#include <poll.h>

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "headrace/job.h"
#include "train/driver/coordinator.h"
#include "train/driver/notice_queue.h"
#include "train/driver/rendezvous.h"
#include "train/driver/storage_probe.h"
#include "train/driver/throughput_meter.h"
#include "train/driver/worker_process.h"
#include "train/launch/launcher.h"
#include "train/metrics/metric_watch.h"
#include "train/run/report_outbox.h"
#include "train/run/run_store.h"

namespace headrace::train {

/// Connects the coordinator to real workers and to the run's folder. Only `close` blocks. It has no
/// thread or lock of its own.
class Driver {
 public:
  Driver(std::shared_ptr<Launcher> launcher, std::string program, const FitOptions& options,
         std::optional<TrialOptions> trial = std::nullopt);

  /// Returns the descriptors to wait on between calls of `poll_once`. Wait for at most
  /// `kPollSeconds`.
  [[nodiscard]] std::vector<pollfd> watched() const;
  static constexpr double kPollSeconds = 0.05;

  /// Handles the workers' messages, and executes the coordinator's commands.
  void poll_once();

  /// Whether the run has ended and its workers are gone.
  [[nodiscard]] bool over() const;

  /// Call this once `over` is true. It fills in the result and waits for pending writes, but only
  /// for two seconds if `stops` has reached two. Throws TrainingError.
  void close(FitResult& result, const std::atomic<int>& stops);

  void set_capacity(int64_t workers);
  void kill_worker(int64_t rank);
  void stop() { coordinator_.stop(); }
  [[nodiscard]] JobState state() const;
  [[nodiscard]] JobStatus status() const;

  [[nodiscard]] bool has_notices() const { return !notices_.empty(); }
  std::vector<Notice> take_notices() { return notices_.take(); }

  /// Whoever takes the notices confirms reports here, perhaps after the driver is gone.
  [[nodiscard]] std::shared_ptr<ReportOutbox> outbox() const { return outbox_; }

 private:
  void handle(WorkerId worker, const message::Heartbeat& beat);
  void handle(WorkerId worker, const message::Idle& idle) { coordinator_.idle(worker, idle); }
  void handle(WorkerId worker, const message::Attached& /*message*/) {
    coordinator_.attached(worker);
  }
  void handle(WorkerId worker, const message::Failed& message) {
    coordinator_.failed(worker, message);
  }
  void handle(WorkerId /*worker*/, const message::Reusable& /*message*/) {}
  void handle(WorkerId worker, message::Returned& returned);
  void handle(WorkerId worker, const message::Resumed& resumed);
  void handle(WorkerId worker, const message::Reported& reported);
  void handle(WorkerId worker, const message::Stored& stored);
  void handle(WorkerId worker, const message::Damaged& damaged);
  void handle(WorkerId worker, const message::StoreRequest& request);
  void handle(WorkerId worker, const message::TimingReport& timing);
  void handle(WorkerId worker, const message::Warning& warning);

  void execute(const command::Launch& launch);
  void execute(const command::Kill& kill);
  void execute(const command::Form& form);
  void execute(const command::Send& send);
  void execute(const command::Tolerate& tolerate);
  void execute(const command::Finish& finish);
  void execute(const command::Explain& explain) { notices_.post_line(explain.text); }

  void collect_events();
  void apply_allocation();
  [[nodiscard]] int64_t place_for(const command::Launch& launch) const;
  [[nodiscard]] GpuView gpus_at(int64_t place) const;
  void restore_local_rank_zero();
  void check_local_ranks(const std::vector<WorkerId>& group);
  void decide();
  void answer_should_continue();
  void record_start();
  void record_config();
  void check_metric();
  void tell_if_nothing_ran();
  void tell_of_lost_shard(const message::Resumed& resumed);

  /// A change of the group after which no step has been committed yet.
  struct PendingRecovery {
    Stopwatch watch;
    bool planned = false;
    int64_t generation = 0;  ///< The last generation before the change.
  };

  std::shared_ptr<Launcher> launcher_;
  std::string program_;
  FitOptions options_;
  std::optional<TrialOptions> trial_;
  RunStore store_;
  std::shared_ptr<ReportOutbox> outbox_;
  Coordinator coordinator_;
  std::map<WorkerId, WorkerProcess> workers_;
  std::map<WorkerId, int64_t> places_;
  std::set<int64_t> occupied_;
  int64_t allowed_;  ///< The capacity that the user has set.

  // These are used only on a cluster.
  std::optional<StorageProbe> probe_;
  std::optional<Allocation> allocation_;
  std::map<WorkerId, ResourceBundle> bundles_;
  std::string shown_shortage_;

  Rendezvous rendezvous_;
  std::map<WorkerId, message::StoreRequest> awaiting_scheduler_;

  Stopwatch lap_;
  double now_ = 0;
  JobStatus status_;
  int64_t world_size_ = 0;
  bool resumed_ = false;     ///< Whether this generation has sent `Resumed`.
  int64_t shard_steps_ = 0;  ///< As in `command::Form`.
  std::optional<PendingRecovery> pending_recovery_;
  std::optional<std::string> value_;
  std::optional<command::Finish> finish_;
  double finished_at_ = 0;
  ThroughputMeter throughput_;
  NoticeQueue notices_;
  std::shared_ptr<MetricWatch> metric_watch_;
  std::string config_changes_;      ///< How the config differs from the stored run's, in words.
  std::set<std::string> warnings_;  ///< The workers' warnings that were passed on.
};

}  // namespace headrace::train
