#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/stopwatch.h"
#include "headrace/job.h"
#include "train/checkpoint_shelf.h"
#include "train/journal.h"
#include "train/run_lock.h"
#include "train/task_line.h"

namespace headrace {

/// The driver's side of a run's folder: its lock, journal, history and checkpoints. Only the driver
/// writes manifests, so a worker that it has given up on cannot publish anything. After the
/// constructor, I/O happens on other threads.
class RunRecord {
 public:
  /// Takes the run, and reads what is there.
  explicit RunRecord(const FitOptions& options);

  [[nodiscard]] const RunFolder& folder() const { return folder_; }
  [[nodiscard]] const CheckpointShelf& checkpoints() const { return shelf_; }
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

  /// To be called several times a second. Throws what the storage threw.
  void maintain();

  /// Once no worker is left: finishes all writing, lets go of the run, and fills in its part.
  void close(FitResult& result);

 private:
  void read_journal();
  void read_checkpoints();
  void remove_checkpoint(const std::string& name) const;
  void sweep() const;

  RunFolder folder_;
  RunLock lock_;
  Journal journal_;
  CheckpointShelf shelf_;
  std::map<int64_t, Metrics> history_;
  std::vector<std::string> warnings_;
  int64_t first_generation_ = 1;
  Stopwatch since_upkeep_;
  TaskLine renewals_{"hr-lease"};
  TaskLine writes_{"hr-record"};
};

}  // namespace headrace
