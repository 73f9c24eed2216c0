#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "headrace/job.h"
#include "train/checkpoint/retention.h"
#include "train/metrics/metric_files.h"
#include "train/run/checkpoint_ledger.h"
#include "train/run/config_log.h"
#include "train/run/run_writer.h"
#include "train/shards/shard_parts.h"

namespace headrace::train {

/// A run's history and checkpoint manifests, which the driver reads from and writes to the run's
/// folder. Only the driver writes manifests, so a worker that it has given up on cannot publish a
/// checkpoint.
class RunStore {
 public:
  /// Locks the run's folder, and reads what it holds.
  RunStore(const FitOptions& options, const std::optional<TrialOptions>& trial);

  [[nodiscard]] const RunFolder& folder() const { return writer_.folder(); }
  [[nodiscard]] bool durable() const { return writer_.durable(); }
  [[nodiscard]] const History& history() const { return history_; }
  /// The id that an earlier driver gave the run. It is empty if none has.
  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] bool had_finished() const { return had_finished_; }
  /// Whether it had been given another run's checkpoint, and had not run since.
  [[nodiscard]] bool had_inherited() const { return had_inherited_; }
  [[nodiscard]] const CheckpointIndex& checkpoints() const { return checkpoints_; }
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

  /// Returns a generation number above any that an earlier driver used.
  [[nodiscard]] int64_t first_generation() const { return first_generation_; }

  void log_event(const std::string& event, const Metrics& fields = {});

  /// Starts writing the journal now. Its entry for a group accounts for that group's files.
  void flush() { writer_.flush(/*wait=*/false); }

  /// Records the config of all that follows. Returns how it differs from the config that made the
  /// stored run, in words, or an empty text.
  std::string record_config(const Metrics& config);

  /// Whether the run has a checkpoint, and has got neither another nor a report since it was
  /// opened.
  [[nodiscard]] bool is_as_resumed() const { return !grown_ && checkpoints_.latest(); }

  /// Adds a report. Returns false if the history already has that index.
  bool report(int64_t index, const Metrics& metrics, std::optional<int64_t> serial = std::nullopt);

  /// By index, the serial numbers that earlier drivers gave their reports. See `ReportOutbox`.
  [[nodiscard]] const std::map<int64_t, int64_t>& serials() const { return serials_; }

  /// Drops the reports from `index` on, whose steps were lost.
  void rewind(int64_t index);
  [[nodiscard]] Metrics latest_report() const;

  void store(const Checkpoint& part, int64_t parts);

  /// See `ShardParts::note_group`.
  void note_group(int64_t generation, const std::optional<Holding>& state) {
    shard_parts_.note_group(generation, state);
  }

  /// Ignores a checkpoint from now on, and returns a warning for the user.
  std::string mark_damaged(const std::string& checkpoint, const std::string& reason);

  /// Copies the other run's latest intact checkpoint, which becomes this run's latest. Returns the
  /// number of reports behind it, or nothing if there is none.
  std::optional<int64_t> adopt_latest_of(const RunStore& other);

  void maintain();

  /// Fills in the result's history, checkpoints and storage.
  void describe(FitResult& result) const;

  /// Finishes all writes, and unlocks the folder. Call it once no worker is left.
  void close();

 private:
  void read_journal();
  void read_checkpoints();
  void log(const Journal::Entry& entry);
  void sweep() const;
  void export_metrics(bool last);

  CheckpointIndex checkpoints_;
  ShardParts shard_parts_;
  std::vector<Checkpoint> damaged_;  ///< Those whose files do not match their manifests.
  std::set<std::string> completed_;  ///< The checkpoints that this driver has stored.
  CheckpointLedger ledger_;
  ConfigLog configs_;
  History history_;
  std::map<int64_t, int64_t> serials_;
  std::string id_;
  MetricFiles metric_files_;
  std::vector<std::string> warnings_;
  int64_t first_generation_ = 1;
  int64_t first_own_generation_ = 1;  ///< Checkpoints from this one on are this driver's.
  bool began_intact_ = false;         ///< Whether this driver found a checkpoint to resume from.
  bool had_finished_ = false;
  bool had_inherited_ = false;
  bool grown_ = false;
  RunWriter writer_;  ///< It is declared last, so that its threads stop first.
};

}  // namespace headrace::train
