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
#include "train/run/run_store.h"

namespace headrace::train {

/// Joins the coordinator to real workers and to the run's folder. It never waits, but in `close`,
/// and it has no thread or lock of its own.
class Driver {
 public:
  Driver(std::shared_ptr<Launcher> launcher, std::string program, const FitOptions& options,
         std::optional<TrialOptions> trial = std::nullopt);

  /// What to wait for between turns, though never for longer than `kTurnSeconds`.
  [[nodiscard]] std::vector<pollfd> watched() const;
  static constexpr double kTurnSeconds = 0.05;

  /// Takes in what has happened, and acts on it.
  void turn();

  /// Whether the run has ended and its workers are gone.
  [[nodiscard]] bool over() const;

  /// Then this fills in the result and finishes the writing, but waits only moments for that once
  /// `stops` has reached two. Throws TrainingError.
  void close(FitResult& result, const std::atomic<int>& stops);

  void set_capacity(int64_t workers);
  void kill_worker(int64_t rank);
  void stop() { coordinator_.stop(); }
  [[nodiscard]] JobStatus status() const;

  [[nodiscard]] bool has_notices() const { return !bulletin_.empty(); }
  std::vector<Notice> take_notices() { return bulletin_.take(); }

 private:
  void hear(WorkerId worker, const message::Heartbeat& beat);
  void hear(WorkerId worker, const message::Idle& idle) { coordinator_.idle(worker, idle.held); }
  void hear(WorkerId worker, const message::Attached& /*news*/) { coordinator_.attached(worker); }
  void hear(WorkerId worker, const message::Failed& news) { coordinator_.failed(worker, news); }
  void hear(WorkerId /*worker*/, const message::Reusable& /*news*/) {}
  void hear(WorkerId worker, message::Returned& returned);
  void hear(WorkerId worker, const message::Resumed& resumed);
  void hear(WorkerId worker, const message::Reported& reported);
  void hear(WorkerId worker, const message::Stored& stored);
  void hear(WorkerId worker, const message::Damaged& damaged);
  void hear(WorkerId worker, const message::StoreRequest& question);
  void hear(WorkerId worker, const message::TimingReport& account);

  void obey(const command::Launch& launch);
  void obey(const command::Kill& kill);
  void obey(const command::Form& form);
  void obey(const command::Send& send);
  void obey(const command::Tolerate& tolerate);
  void obey(const command::Finish& finish);

  void listen();
  void follow_cluster();
  [[nodiscard]] int64_t place_for(const command::Launch& launch) const;
  void decide();
  void give_verdict();
  void note_pace(bool last);

  /// A change of membership that no committed step has followed yet.
  struct PendingRecovery {
    Stopwatch watch;
    bool planned = false;
    int64_t generation = 0;  ///< The last before it.
  };

  std::shared_ptr<Launcher> launcher_;
  std::string program_;
  FitOptions options_;
  std::optional<TrialOptions> trial_;
  RunStore record_;
  Coordinator coordinator_;
  std::map<WorkerId, WorkerProcess> workers_;
  std::map<WorkerId, int64_t> places_;
  std::set<int64_t> occupied_;
  int64_t allowed_;  ///< The capacity that the user has set.

  // These are for a cluster.
  std::optional<StorageProbe> probe_;
  std::optional<Allocation> seating_;
  std::map<WorkerId, ResourceBundle> seats_;
  std::string told_shortage_;

  Rendezvous rendezvous_;
  std::map<WorkerId, message::StoreRequest> awaiting_verdict_;

  Stopwatch lap_;
  double now_ = 0;
  JobStatus status_;
  int64_t world_size_ = 0;
  bool resumed_ = false;  ///< This generation has said where it starts.
  int64_t saves_ = 0;
  std::optional<PendingRecovery> upheaval_;
  std::optional<std::string> value_;
  std::optional<command::Finish> finish_;
  double finished_at_ = 0;
  ThroughputMeter pace_;
  NoticeQueue bulletin_;
};

}  // namespace headrace::train
