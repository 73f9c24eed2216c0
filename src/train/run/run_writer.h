#pragma once

#include <functional>
#include <optional>

#include "core/stopwatch.h"
#include "core/thread/serial_executor.h"
#include "headrace/fit_options.h"
#include "train/driver/trial_options.h"
#include "train/run/journal.h"
#include "train/run/run_lock.h"

namespace headrace::train {

/// A folder that this driver has taken, with its journal. Writing happens on other threads.
class RunWriter {
 public:
  /// Takes `options.storage`, or makes a temporary folder.
  RunWriter(const FitOptions& options, const std::optional<TrialOptions>& trial);

  [[nodiscard]] const RunFolder& folder() const { return folder_; }
  [[nodiscard]] bool durable() const { return durable_; }
  Journal& journal() { return journal_; }

  /// Has the journal written now, rather than within a second.
  void flush(bool wait);

  /// Runs `write` once the journal, as it is now, is on storage.
  void write_later(std::function<void()> write);

  /// To be called several times a second. Throws what the storage threw.
  void maintain();

  /// Finishes all writing, and lets go of the folder.
  void close();

 private:
  bool durable_;
  RunFolder folder_;
  std::optional<RunLock> lock_;
  Journal journal_;
  Stopwatch since_upkeep_;
  SerialExecutor renewals_{"hr-lease"};
  SerialExecutor writes_{"hr-record"};
};

}  // namespace headrace::train
