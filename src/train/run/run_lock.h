#pragma once

#include <optional>
#include <string>

#include "core/stopwatch.h"
#include "storage/local/file_lock.h"
#include "train/run/run_folder.h"

namespace headrace::train {

/// Keeps a second driver out of a run. The lock is released when its holder dies.
///
/// A local folder has a locked file. S3 has no locks, so drivers on one host lock a file in the
/// temporary folder, and drivers on different hosts use a lease file that its holder keeps
/// rewriting.
class RunLock {
 public:
  /// A local folder must exist. Throws StateError if the run is in use.
  explicit RunLock(RunFolder folder);

  /// Call this about once a second. Throws StateError if another driver has taken over the run.
  void renew();
  void release();

 private:
  void take_lease(const std::string& host);
  void write_lease();
  [[nodiscard]] bool holds_lease() const;

  RunFolder folder_;
  std::optional<storage::FileLock> file_lock_;
  std::string holder_;  ///< Empty without a lease.
  int64_t renewals_ = 0;
  Stopwatch since_renewal_;
};

}  // namespace headrace::train
