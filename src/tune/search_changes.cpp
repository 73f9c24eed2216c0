#include "tune/search_changes.h"

#include <fmt/ranges.h>

#include <map>

#include "train/run/config_log.h"

namespace headrace::tune {
namespace {

std::string name_trials(const std::vector<int64_t>& trials) {
  if (trials.size() == 1) return fmt::format("trial {}", trials.front());
  if (trials.back() - trials.front() + 1 == std::ssize(trials)) {
    return fmt::format("trials {} to {}", trials.front(), trials.back());
  }
  return fmt::format("trials {}", fmt::join(trials, ", "));
}

}  // namespace

Metrics setup_of(const SearchOptions& options) {
  Metrics setup;
  for (const auto& [key, value] : without_secrets(options.data)) setup["data/" + key] = value;
  setup["sampler"] = (options.sampler ? options.sampler : random_sampler())->describe();
  setup["scheduler"] = options.scheduler ? options.scheduler->describe() : "FIFO";
  return setup;
}

ConfigChanges earlier_config_of(const Trial& trial, const Metrics* recorded,
                                const FitOptions& options) {
  if (recorded == nullptr || !options.program.config) return {};
  ConfigChanges changes =
      train::changes_between(*recorded, without_secrets(*options.program.config));
  for (const auto& [name, value] : trial.config) changes.erase(name);
  return changes;
}

std::string describe_changes(const std::vector<Trial>& trials,
                             const std::vector<std::shared_ptr<const Metrics>>& setups,
                             const SearchOptions& options) {
  const Metrics setup = setup_of(options);
  const Metrics config = without_secrets(options.fit.program.config.value_or(Metrics{}));
  std::map<std::string, std::vector<int64_t>> affected;
  for (const Trial& trial : trials) {
    if (trial.state == Trial::State::kWaiting && trial.history.empty() && !trial.checkpoint)
      continue;
    if (!trial.earlier_config.empty()) {
      affected["the config's " + train::describe(trial.earlier_config, config)].push_back(
          trial.index);
    }
    const std::shared_ptr<const Metrics>& before = setups.at(trial.index);
    const ConfigChanges changes = before ? train::changes_between(*before, setup) : ConfigChanges();
    if (!changes.empty()) affected[train::describe(changes, setup)].push_back(trial.index);
  }
  std::vector<std::string> parts;
  parts.reserve(affected.size());
  for (const auto& [change, indices] : affected) {
    parts.push_back(fmt::format("{} after {}", change, name_trials(indices)));
  }
  return fmt::to_string(fmt::join(parts, "; "));
}

}  // namespace headrace::tune
