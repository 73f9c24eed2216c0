#include "train/run/run_lock.h"

#include <sys/stat.h>

#include <fstream>
#include <random>

#include "core/fail.h"
#include "core/fingerprint.h"
#include "core/progress.h"
#include "core/thread/cancellation.h"
#include "train/run/temporary_folder.h"

namespace headrace::train {
namespace {

constexpr std::string_view kLease = "lease";
constexpr double kRenewalSeconds = 2;
constexpr double kLeaseSeconds = 15;

[[noreturn]] void fail_in_use(const RunFolder& folder) {
  fail<StateError>(
      "the run in '{}' is in use by another driver. Wait for that one or end it, or pass another "
      "storage",
      folder.path());
}

/// Returns an id that is equal for drivers that can see each other's file locks in `folder`.
std::string host_of(const std::string& folder) {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  struct stat status{};
  if (stat(folder.c_str(), &status) != 0) storage::fail_system_call("inspect", folder);
  return Fingerprint().add(boot).add(status.st_dev).add(status.st_ino).hex();
}

}  // namespace

RunLock::RunLock(RunFolder folder) : folder_(std::move(folder)) {
  const std::string place = folder_.remote() ? own_temporary_root() : folder_.path();
  const std::string name = folder_.remote() ? Fingerprint().add(folder_.address()).hex() : "";
  auto file_lock = storage::FileLock::try_take(fmt::format("{}/{}.lock", place, name));
  if (!file_lock) fail_in_use(folder_);
  file_lock_.emplace(std::move(*file_lock));
  if (folder_.remote()) take_lease(host_of(place));
}

void RunLock::take_lease(const std::string& host) {
  const std::optional<std::string> found = folder_.read(kLease);
  // A lease from this host must be a dead driver's, since the file lock was free.
  if (found && !found->starts_with(host)) {
    Progress progress("waiting to see whether the run's last driver is alive");
    for (const Stopwatch watch; watch.seconds() < kLeaseSeconds; progress.add(0)) {
      sleep_cancellably(std::chrono::milliseconds(500));
      const std::optional<std::string> now = folder_.read(kLease);
      if (!now) break;
      if (now != found) fail_in_use(folder_);
    }
  }
  holder_ = fmt::format("{} {:08x}", host, std::random_device()());
  write_lease();
  if (!holds_lease()) fail_in_use(folder_);
}

void RunLock::write_lease() {
  // Every version has the same length, so a read is correct even if the file is replaced after its
  // size was taken.
  folder_.write(kLease, fmt::format("{} {:012}\n", holder_, renewals_++));
  since_renewal_.lap();
}

bool RunLock::holds_lease() const {
  return folder_.read(kLease).value_or(holder_).starts_with(holder_);
}

void RunLock::renew() {
  if (holder_.empty() || since_renewal_.seconds() < kRenewalSeconds) return;
  if (!holds_lease()) {
    fail<StateError>("another driver has taken over the run in '{}'", folder_.path());
  }
  write_lease();
}

void RunLock::release() {
  const std::optional<storage::FileLock> file_lock = std::move(file_lock_);
  if (!holder_.empty() && holds_lease()) folder_.remove(kLease);
  holder_.clear();
}

}  // namespace headrace::train
