#include "loader/rank_info.h"

#include <algorithm>
#include <charconv>

#include "core/environment.h"
#include "core/fail.h"

namespace headrace::loader {
namespace {

std::optional<int64_t> number_in(const char* variable) {
  const auto text = environment(variable);
  if (!text) return std::nullopt;
  int64_t number = 0;
  const char* const end = text->data() + text->size();
  const auto [stop, error] = std::from_chars(text->data(), end, number);
  if (error != std::errc() || stop != end) {
    fail<ArgumentError>("the variable {} must be a whole number, not '{}'", variable, *text);
  }
  return number;
}

std::optional<RankInfo> from_variables(const char* rank_variable, const char* size_variable) {
  if (!environment(rank_variable) || !environment(size_variable)) return std::nullopt;
  return RankInfo{number_in(rank_variable).value_or(0), number_in(size_variable).value_or(1)};
}

std::optional<RankInfo> from_launcher() {
  if (const auto torchrun = from_variables("RANK", "WORLD_SIZE")) return torchrun;
  if (const auto step = from_variables("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")) return step;
  // An sbatch script sees the task count too, but is one process until it calls srun.
  if (environment("SLURM_JOB_ID") && !environment("SLURM_STEP_ID")) return std::nullopt;
  return from_variables("SLURM_PROCID", "SLURM_NTASKS");
}

/// Reads the task count of `node` from a Slurm list such as "8(x3),4", which means eight on each of
/// three nodes and four on the next.
int64_t tasks_on_node(std::string_view list, int64_t node) {
  int64_t tasks = 1;
  while (node >= 0 && !list.empty()) {
    const std::string_view item = list.substr(0, list.find(','));
    list.remove_prefix(std::min(item.size() + 1, list.size()));
    std::from_chars(item.data(), item.data() + item.size(), tasks);
    const std::string_view repeats = item.substr(std::min(item.find('x'), item.size() - 1) + 1);
    int32_t nodes = 1;
    std::from_chars(repeats.data(), repeats.data() + repeats.size(), nodes);
    node -= std::max(nodes, 1);
  }
  return tasks;
}

}  // namespace

RankInfo resolve_rank_info(const LoaderOptions& options, std::optional<RankInfo> suggested) {
  if (options.world_size == 1) suggested = RankInfo{};
  if (!suggested && !(options.rank && options.world_size)) suggested = from_launcher();
  if (!suggested && options.world_size && !options.rank) {
    fail<ArgumentError>("world_size={} needs a rank: pass one, or start under torchrun",
                        *options.world_size);
  }
  const RankInfo found = suggested.value_or(RankInfo{});
  const RankInfo resolved{options.rank.value_or(found.rank),
                          options.world_size.value_or(found.world_size)};
  if (resolved.rank < 0 || resolved.rank >= resolved.world_size) {
    fail<ArgumentError>("rank {} is outside a world_size of {}", resolved.rank,
                        resolved.world_size);
  }
  return resolved;
}

int64_t ranks_on_host() {
  int64_t ranks = 1;
  if (const auto torchrun = number_in("LOCAL_WORLD_SIZE")) {
    ranks = *torchrun;
  } else if (const auto slurm = environment("SLURM_STEP_TASKS_PER_NODE")) {
    ranks = tasks_on_node(*slurm, number_in("SLURM_NODEID").value_or(0));
  }
  return std::max<int64_t>(ranks, 1);
}

}  // namespace headrace::loader
