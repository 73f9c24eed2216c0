#include "train/checkpoint/checkpoint_listing.h"

#include "core/fail.h"
#include "train/checkpoint/checkpoint_files.h"
#include "train/checkpoint/retention.h"

namespace headrace::train {

std::map<std::string, CheckpointFolder> list_checkpoints(const RunFolder& folder) {
  std::map<std::string, CheckpointFolder> found;
  for (const std::string& file : folder.list("checkpoints")) {
    const std::string name = file.substr(0, file.find('/'));
    if (!generation_of(name) || name == file) continue;
    const bool partial = file.find("/.headrace-") != std::string::npos && file.ends_with(".part");
    found[name].published |= file.substr(name.size() + 1) == Checkpoint::kManifest;
    found[name].has_files |= !partial;
  }
  return found;
}

Checkpoint read_manifest(const RunFolder& folder, const std::string& name) {
  const auto text = folder.read(checkpoint_path(name, Checkpoint::kManifest));
  if (!text) fail<DataError>("its file '{}' is missing", Checkpoint::kManifest);
  return Checkpoint::from_json(name, *text);
}

}  // namespace headrace::train
