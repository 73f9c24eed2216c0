#include "train/checkpoint/retention.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "train/metrics/score.h"

namespace headrace::train {

std::string checkpoint_name(int64_t generation, int64_t number) {
  return fmt::format("{:06}-{:08}", generation, number);
}

std::optional<int64_t> generation_of(const std::string& checkpoint) {
  const size_t dash = checkpoint.find('-');
  if (dash == std::string::npos) return std::nullopt;
  int32_t generation = 0;
  int32_t number = 0;
  std::from_chars(checkpoint.data(), checkpoint.data() + dash, generation);
  std::from_chars(checkpoint.data() + dash + 1, checkpoint.data() + checkpoint.size(), number);
  if (checkpoint_name(generation, number) != checkpoint) return std::nullopt;
  return generation;
}

CheckpointIndex::CheckpointIndex(const FitOptions& options) : options_(options) {}

std::optional<Checkpoint> CheckpointIndex::add(const Checkpoint& part, int64_t parts) {
  auto& [checkpoint, seen] = partial_.try_emplace(part.name, part, 0).first->second;
  checkpoint.files.insert(part.files.begin(), part.files.end());
  if (++seen < parts) return std::nullopt;
  const Checkpoint& complete = complete_[part.name] = std::move(checkpoint);
  partial_.erase(part.name);
  return complete;
}

std::vector<std::string> CheckpointIndex::best_first() const {
  std::vector<std::pair<double, std::string>> scored;
  for (const auto& [name, checkpoint] : complete_) {
    if (!options_.metric) break;
    if (const auto cost = cost_in(checkpoint.metrics, *options_.metric, options_.mode)) {
      scored.emplace_back(*cost, name);
    }
  }
  std::ranges::sort(scored);
  std::vector<std::string> names;
  names.reserve(scored.size());
  for (auto& [cost, name] : scored) names.push_back(std::move(name));
  return names;
}

std::optional<Checkpoint> CheckpointIndex::forget(const std::string& name) {
  auto node = complete_.extract(name);
  return node ? std::optional(std::move(node.mapped())) : std::nullopt;
}

bool CheckpointIndex::undone(const Checkpoint& checkpoint) const {
  return !checkpoint.resumable && std::ranges::any_of(complete_, [&](const auto& other) {
    return generation_of(other.first) > generation_of(checkpoint.name) &&
           other.second.state.version <= checkpoint.state.version;
  });
}

std::vector<Checkpoint> CheckpointIndex::prune() {
  std::vector<std::string> best = best_first();
  std::erase_if(best, [this](const std::string& name) { return undone(complete_.at(name)); });
  best.resize(std::min(std::ssize(best), options_.keep_best));
  const std::set<std::string> kept(best.begin(), best.end());
  std::vector<Checkpoint> dropped;
  int64_t later = std::ssize(complete_);
  int64_t later_resumable =
      std::ranges::count_if(complete_, [](const auto& entry) { return entry.second.resumable; });
  for (const auto& [name, checkpoint] : complete_) {
    --later;
    const bool old = (checkpoint.resumable ? --later_resumable : later) >= options_.keep_last;
    if ((old && !kept.contains(name)) || undone(checkpoint)) dropped.push_back(checkpoint);
  }
  for (const Checkpoint& checkpoint : dropped) forget(checkpoint.name);
  return dropped;
}

std::vector<Checkpoint> CheckpointIndex::newest_first() const {
  std::vector<Checkpoint> checkpoints;
  checkpoints.reserve(complete_.size());
  for (const auto& [name, checkpoint] : complete_) {
    if (checkpoint.resumable) checkpoints.push_back(checkpoint);
  }
  std::ranges::reverse(checkpoints);
  return checkpoints;
}

std::optional<std::string> CheckpointIndex::latest() const {
  const auto found = std::find_if(complete_.rbegin(), complete_.rend(),
                                  [](const auto& entry) { return entry.second.resumable; });
  if (found == complete_.rend()) return std::nullopt;
  return found->first;
}

std::optional<std::string> CheckpointIndex::best() const {
  const std::vector<std::string> names = best_first();
  if (names.empty()) return std::nullopt;
  return names.front();
}

}  // namespace headrace::train
