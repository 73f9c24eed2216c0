#include "train/shards/shard_parts.h"

#include <algorithm>
#include <utility>

#include "train/checkpoint/checkpoint_files.h"
#include "train/checkpoint/retention.h"
#include "train/shards/torch_pickles.h"

namespace headrace::train {

void ShardParts::note_group(int64_t generation, const std::optional<Holding>& state) {
  starts_[generation] = state ? state->version : StateVersion{};
}

bool ShardParts::undone(const Checkpoint& checkpoint) const {
  return std::any_of(starts_.upper_bound(generation_of(checkpoint.name).value()), starts_.end(),
                     [&](const auto& start) { return start.second < checkpoint.state.version; });
}

std::optional<ShardParts::Whole> ShardParts::add(const Checkpoint& part) {
  std::map<int64_t, Checkpoint>& known = parts_[part.name];
  known[part.part.value().shard] = part;
  if (std::ssize(known) < part.shards) return std::nullopt;

  Whole whole;
  std::map<std::string, StoredFile> files;
  std::vector<StoredEntry> entries;
  for (auto& [shard, one] : known) {
    ShardPart own = std::exchange(one.part, std::nullopt).value();
    files.merge(one.files);
    std::ranges::move(own.entries, std::back_inserter(entries));
    if (own.leads) whole.checkpoint = std::move(one);
  }
  parts_.erase(part.name);
  if (undone(whole.checkpoint)) return std::nullopt;
  whole.metadata = checkpoint_metadata(entries);
  files[std::string(Checkpoint::kMetadataFile)] = checksum_of_file(whole.metadata);
  whole.checkpoint.files = std::move(files);
  return whole;
}

}  // namespace headrace::train
