#include "train/run/config_log.h"

#include <fmt/ranges.h>

#include <cmath>

#include "headrace/printable.h"
#include "train/metrics/metric_text.h"
#include "train/metrics/score.h"

namespace headrace::train {
namespace {

bool same(const Metric& one, const Metric& other) {
  if (one == other) return true;
  const std::optional<double> left = number_of(one);
  const std::optional<double> right = number_of(other);
  if (!left || !right) return false;
  return (std::isnan(*left) && std::isnan(*right)) ||
         (one.index() != other.index() && *left == *right);
}

std::string describe_change(const std::optional<Metric>& before, const Metric* now) {
  if (now == nullptr) return "removed";
  if (!before) return "new: " + in_full(*now);
  return fmt::format("{} -> {}", in_full(*before), in_full(*now));
}

}  // namespace

void ConfigLog::follow(const Journal::Entry& entry) {
  if (entry.event == "config") latest_ = std::make_shared<const Metrics>(entry.metrics);
  if (entry.event == "checkpoint") checkpoints_[text_in(entry.fields, "name")] = latest_;
  const std::optional<int64_t> index = count_in(entry.fields, "index");
  if (entry.event == "report" && index) reports_[*index] = latest_;
}

ConfigLog::Config ConfigLog::of_report(int64_t index) const {
  const auto found = reports_.find(index);
  return found == reports_.end() ? nullptr : found->second;
}

ConfigLog::Config ConfigLog::of_checkpoint(const std::string& name) const {
  const auto found = checkpoints_.find(name);
  return found == checkpoints_.end() ? nullptr : found->second;
}

ConfigChanges changes_between(const Metrics& before, const Metrics& now) {
  ConfigChanges changes;
  for (const auto& [key, value] : before) {
    const auto found = now.find(key);
    if (found == now.end() || !same(value, found->second)) changes[key] = value;
  }
  for (const auto& [key, value] : now) {
    if (!before.contains(key)) changes[key] = std::nullopt;
  }
  return changes;
}

std::string describe(const ConfigChanges& changes, const Metrics& now) {
  constexpr size_t kMaxListed = 40;
  std::vector<std::string> parts;
  for (const auto& [key, before] : changes) {
    if (parts.size() == kMaxListed) {
      parts.push_back(fmt::format("and {} more", changes.size() - kMaxListed));
      break;
    }
    // A config without parts, such as None, has the empty key.
    const auto found = now.find(key);
    parts.push_back(
        fmt::format("{} ({})", key.empty() ? "plain value" : key,
                    describe_change(before, found == now.end() ? nullptr : &found->second)));
  }
  return printable(fmt::to_string(fmt::join(parts, ", ")));
}

}  // namespace headrace::train
