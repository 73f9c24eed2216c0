#pragma once

#include <map>
#include <string>

#include "train/checkpoint/checkpoint.h"
#include "train/run/run_folder.h"

/// Finds the checkpoints in a run's folder. Nothing here writes.
namespace headrace::train {

struct CheckpointFolder {
  bool published = false;  ///< Whether it has a manifest.
  bool has_files = false;  ///< Whether it has any file whose writing was completed.
};

/// Returns the checkpoints' folders by name.
std::map<std::string, CheckpointFolder> list_checkpoints(const RunFolder& folder);

/// Throws DataError if the manifest is missing or damaged.
Checkpoint read_manifest(const RunFolder& folder, const std::string& name);

}  // namespace headrace::train
