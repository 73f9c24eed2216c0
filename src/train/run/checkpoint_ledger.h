#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "train/run/journal.h"

namespace headrace::train {

/// What a run's journal says about its checkpoints. It tells the remains of an interrupted write,
/// which may be removed, from a checkpoint that has lost its manifest.
class CheckpointLedger {
 public:
  CheckpointLedger() = default;
  explicit CheckpointLedger(const Journal::Past& journal);

  /// Whether the journal proves that a worker began this checkpoint and never completed it.
  [[nodiscard]] bool unfinished(const std::string& name) const;

  /// Whether the driver may have died just before it wrote the first manifest to resume from.
  [[nodiscard]] bool died_publishing(const std::string& name) const;

  [[nodiscard]] bool known_damaged(const std::string& name) const {
    return damaged_.contains(name);
  }

 private:
  std::set<int64_t> generations_;
  std::set<std::string> completed_;
  std::set<std::string> damaged_;
  int64_t resumable_ = 0;
  bool ended_ = false;  ///< Whether the driver of some completed checkpoint lived to the end.
};

}  // namespace headrace::train
