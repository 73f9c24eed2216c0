#pragma once

#include <functional>
#include <list>
#include <optional>

#include "core/stopwatch.h"
#include "core/thread/serial_executor.h"
#include "headrace/fit_options.h"
#include "train/driver/trial_options.h"
#include "train/run/journal.h"
#include "train/run/run_lock.h"

namespace headrace::train {

/// Holds the lock of a run's folder, renews its lease, and writes its journal on a background
/// thread.
class RunWriter {
 public:
  /// Locks `options.storage` and chooses the run's folder in it, or makes a temporary folder.
  RunWriter(const FitOptions& options, const std::optional<TrialOptions>& trial);

  [[nodiscard]] const RunFolder& folder() const { return folder_; }
  [[nodiscard]] bool durable() const { return durable_; }
  Journal& journal() { return journal_; }

  /// Starts writing the journal now, rather than within a second.
  void flush(bool wait);

  /// Runs `write` once the journal, as it is now, is on storage.
  void write_later(std::function<void()> write);

  /// Call this several times a second. It rethrows the errors of background writes.
  void maintain();

  /// Finishes all writes, and unlocks the folder.
  void close();

 private:
  RunFolder open(const std::string& path, const FitOptions& options, bool trial);
  RunFolder open_run(const FitOptions& options, bool trial);

  bool durable_;
  std::list<RunLock> locks_;  ///< Those of `storage` and, after a restart, of the run's own folder.
  RunFolder folder_;
  Journal journal_;
  Stopwatch since_upkeep_;
  SerialExecutor renewals_{"hr-lease"};
  SerialExecutor writes_{"hr-record"};
};

}  // namespace headrace::train
