#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/stopwatch.h"
#include "core/thread/serial_executor.h"
#include "train/run/run_folder.h"
#include "train/worker/driver_client.h"

namespace headrace::train {

/// A point from which a run can go on.
struct Snapshot {
  RunState state;
  Logged own_logs;                              ///< This rank's, which no other has been told yet.
  std::shared_ptr<const std::string> attached;  ///< As `Trainable::save` gives it.
};

/// A worker's side of the checkpoints. It writes one at a time, in the background, and tells the
/// driver when its files are whole.
class Checkpointer {
 public:
  Checkpointer(DriverClient& link, const message::Prepare& prepare);

  /// These wait for the checkpoint before, and throw if that one failed.
  void write(const Snapshot& point, std::string name, Metrics metrics);

  /// `files` are paths within `folder`, which the user may remove once this returns.
  void write_own(Checkpoint checkpoint, int64_t parts, const std::optional<RunFolder>& folder,
                 const std::vector<std::string>& files);
  void finish();

  /// Whether the run has gone too long without one.
  [[nodiscard]] bool overdue() const { return since_last_.seconds() > interval_seconds_; }

  /// Where the latest attached checkpoint that this worker knows of was taken.
  std::optional<StateVersion> latest;

  /// These throw DataError if it is damaged. The second gives a local folder, valid until `tidy`.
  [[nodiscard]] Snapshot read(const Checkpoint& checkpoint) const;
  std::string fetch(const Checkpoint& checkpoint, bool verify);
  void tidy();

 private:
  void write_later(Checkpoint checkpoint, int64_t parts,
                   std::map<std::string, std::shared_ptr<const std::string>> files);

  DriverClient& link_;
  RunFolder run_;
  double interval_seconds_;
  Stopwatch since_last_;
  std::optional<RunFolder> download_;
  std::unique_ptr<SerialExecutor> writes_;
};

}  // namespace headrace::train
