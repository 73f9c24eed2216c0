#pragma once

#include <optional>
#include <string>

#include "core/stopwatch.h"
#include "storage/local/file_lock.h"
#include "train/run/run_folder.h"

namespace headrace::train {

/// Keeps a second driver out of a run, and is free again when its holder dies.
///
/// A local folder has a locked file. S3 has no locks: drivers of one host lock a file in the
/// temporary folder, and those of different hosts go by a lease that its holder keeps rewriting.
class RunLock {
 public:
  /// A local folder must exist. Throws StateError if the run is in use.
  explicit RunLock(RunFolder folder);

  /// To be called every second or so. Throws StateError if another driver has taken the run.
  void renew();
  void release();

 private:
  void take_lease(const std::string& host);
  void write_lease();
  [[nodiscard]] bool holds_lease() const;

  RunFolder folder_;
  std::optional<storage::FileLock> claim_;
  std::string holder_;  ///< Empty without a lease.
  int64_t renewals_ = 0;
  Stopwatch since_renewal_;
};

}  // namespace headrace::train
