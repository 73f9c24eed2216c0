#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "headrace/job.h"
#include "train/checkpoint/retention.h"
#include "train/metrics/metric_files.h"
#include "train/run/run_writer.h"

namespace headrace::train {

/// The driver's side of a run's folder: its history and checkpoints. Only the driver writes
/// manifests, so a worker that it has given up on cannot publish anything.
class RunStore {
 public:
  /// Takes the run, and reads what is there.
  RunStore(const FitOptions& options, const std::optional<TrialOptions>& trial);

  [[nodiscard]] const RunFolder& folder() const { return logbook_.folder(); }
  [[nodiscard]] bool durable() const { return logbook_.durable(); }
  [[nodiscard]] const History& history() const { return history_; }
  [[nodiscard]] bool had_finished() const { return had_finished_; }
  [[nodiscard]] const CheckpointIndex& checkpoints() const { return shelf_; }
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

  /// Above any that an earlier driver used.
  [[nodiscard]] int64_t first_generation() const { return first_generation_; }

  void note(const std::string& event, const Metrics& facts = {});

  /// False if the history has it already.
  bool report(int64_t index, const Metrics& metrics);

  /// Drops the reports from `index` on, whose steps were lost.
  void rewind(int64_t index);
  [[nodiscard]] Metrics latest_report() const;

  void store(const Checkpoint& part, int64_t parts);

  /// Passes over a checkpoint from now on, and returns a warning.
  std::string distrust(const std::string& checkpoint, const std::string& reason);

  /// Copies the other run's latest whole checkpoint, to be this one's latest. False if it has none.
  bool adopt_latest_of(const RunStore& other);

  void maintain();

  /// Fills in its part.
  void describe(FitResult& result) const;

  /// Once no worker is left: finishes all writing, and lets go of the run.
  void close();

 private:
  void read_journal();
  void read_checkpoints();
  void remove_checkpoint(const std::string& name) const;
  void sweep() const;
  void export_metrics(bool last);

  CheckpointIndex shelf_;
  History history_;
  MetricFiles metric_files_;
  std::vector<std::string> warnings_;
  int64_t first_generation_ = 1;
  bool had_finished_ = false;
  RunWriter logbook_;  ///< Last, so that its threads stop first.
};

}  // namespace headrace::train
