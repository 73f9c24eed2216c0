#include "train/checkpoint/user_checkpoint.h"

#include <filesystem>

#include "core/fail.h"
#include "core/ipc/wire.h"

namespace headrace::train {

void store_user_checkpoint(WorkerState& worker, Communicator& communicator, int64_t rank,
                           Checkpoint checkpoint, const std::optional<std::string>& folder) {
  using Names = std::vector<std::string>;
  std::optional<RunFolder> source;
  Names files;
  if (folder) {
    std::error_code missing;
    if (!std::filesystem::is_directory(*folder, missing)) {
      fail<ArgumentError>("report's checkpoint must be a local folder, but '{}' is none", *folder);
    }
    files = source.emplace(*folder).list("");
    // The folder may be one that this run was resumed from.
    std::erase(files, Checkpoint::kManifest);
  }
  const std::vector<GatherPayload> all =
      communicator.all_gather({CollectiveKind::kFiles, wire::encode(files)});
  std::map<std::string, int64_t> owners;
  for (int64_t other = 0; other < std::ssize(all); ++other) {
    for (const std::string& file : wire::decode<Names>(all[other].body))
      owners.emplace(file, other);
  }
  if (owners.empty()) fail<ArgumentError>("report's checkpoint folder has no files on any rank");
  std::erase_if(files, [&](const std::string& file) { return owners.at(file) != rank; });
  worker.checkpointer.write_user_files(std::move(checkpoint), std::ssize(all), source, files);
  // This is a barrier: ranks may share the folder, and the first to continue may remove it.
  communicator.all_gather({CollectiveKind::kFiles});
}

}  // namespace headrace::train
