#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "headrace/fit_options.h"
#include "train/checkpoint/checkpoint.h"

namespace headrace::train {

/// Names the `number`th checkpoint that a generation writes.
std::string checkpoint_name(int64_t generation, int64_t number);

/// Returns nothing for a name that `checkpoint_name` cannot have made.
std::optional<int64_t> generation_of(const std::string& checkpoint);

/// Knows a run's complete checkpoints, and which of them to keep. It does no I/O.
class CheckpointIndex {
 public:
  explicit CheckpointIndex(const FitOptions& options);

  /// Adds one rank's part. Returns the checkpoint once all `parts` have been added.
  std::optional<Checkpoint> add(const Checkpoint& part, int64_t parts = 1);

  /// Returns the checkpoint, if it was known.
  std::optional<Checkpoint> forget(const std::string& name);

  /// Forgets all but the last and the best, and returns those forgotten. A checkpoint that is not
  /// resumable displaces none that is, and goes once the run has gone back behind it.
  std::vector<Checkpoint> prune();

  /// These two know only the resumable checkpoints.
  [[nodiscard]] std::vector<Checkpoint> newest_first() const;
  [[nodiscard]] std::optional<std::string> latest() const;

  [[nodiscard]] std::optional<std::string> best() const;

 private:
  [[nodiscard]] std::vector<std::string> best_first() const;
  [[nodiscard]] bool undone(const Checkpoint& checkpoint) const;

  FitOptions options_;
  std::map<std::string, Checkpoint> complete_;
  /// Each has the number of parts added so far.
  std::map<std::string, std::pair<Checkpoint, int64_t>> partial_;
};

}  // namespace headrace::train
