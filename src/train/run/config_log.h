#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "headrace/program_info.h"
#include "train/run/journal.h"

namespace headrace::train {

/// Knows which config made each of a run's reports and checkpoints. It is null for those that were
/// made before any config was recorded.
class ConfigLog {
 public:
  using Config = std::shared_ptr<const Metrics>;

  /// Takes each of the journal's entries, old and new, in order.
  void follow(const Journal::Entry& entry);

  [[nodiscard]] const Config& latest() const { return latest_; }
  [[nodiscard]] Config of_report(int64_t index) const;
  [[nodiscard]] Config of_checkpoint(const std::string& name) const;

 private:
  Config latest_;
  std::map<int64_t, Config> reports_;
  std::map<std::string, Config> checkpoints_;
};

/// Numbers are compared by value, so 1 equals 1.0 and NaN equals NaN.
ConfigChanges changes_between(const Metrics& before, const Metrics& now);

/// Lists the changes for a warning, as "lr (0.1 -> 0.2), warmup (new: 5)".
std::string describe(const ConfigChanges& changes, const Metrics& now);

}  // namespace headrace::train
