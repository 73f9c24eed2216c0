#include "loader/rank_info.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "core/environment.h"
#include "core/fail.h"
#include "loader/rank_processes.h"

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

/// Returns whether this is a command typed into `srun --pty bash`. Only task 0 has the terminal,
/// and the shells of the other tasks exit at once.
bool in_interactive_slurm_shell() {
  if (!environment("SLURM_PTY_PORT") || number_in("SLURM_PROCID") != 0) return false;
  // `srun --pty python` has the port too, and so has an srun that was typed into such a shell.
  // There, this process is in the process group of the task. An interactive shell gives each
  // command a new group.
  return number_in("SLURM_TASK_PID") != getpgrp();
}

/// Returns whether srun has started this program once for each task of a step. Scripts and shells
/// see the task count too, but are one process until they call srun.
bool is_slurm_task() {
  // The ids above this stand for the batch script, an ssh login and the shell of salloc.
  constexpr uint32_t kMaxNormalStepId = 0xfffffff0;
  const std::optional<int64_t> step = number_in("SLURM_STEP_ID");
  if (step && static_cast<uint32_t>(*step) > kMaxNormalStepId) return false;
  if (!step && environment("SLURM_JOB_ID") && !environment("SLURM_STEP_NUM_TASKS")) return false;
  return !in_interactive_slurm_shell();
}

std::optional<RankInfo> from_launcher() {
  if (const auto torchrun = from_variables("RANK", "WORLD_SIZE")) return torchrun;
  if (!is_slurm_task()) return std::nullopt;
  if (const auto step = from_variables("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")) return step;
  return from_variables("SLURM_PROCID", "SLURM_NTASKS");
}

/// Returns whether the ranks meet at a loopback address, which no other host could reach.
bool ranks_meet_on_loopback() {
  const auto address = environment("MASTER_ADDR");
  // Lightning, whose variable NODE_RANK is, takes a missing address for 127.0.0.1.
  if (!address) return number_in("NODE_RANK") == 0;
  return address == "localhost" || address == "::1" || address->starts_with("127.");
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

void check_whole_slices(const LoaderOptions& options, int64_t world_size) {
  // A loader that was told to take all rows gives every rank the same ones anyway.
  if (options.world_size == 1 || world_size % options.ranks_per_slice == 0) return;
  fail<ArgumentError>(
      "ranks_per_slice={0} does not divide the world size of {1}: start a multiple of {0} ranks{2}",
      options.ranks_per_slice, world_size,
      world_size == 1 ? ", or pass world_size=1 to read all rows in this process" : "");
}

int64_t ranks_on_host(int64_t world_size) {
  if (const auto torchrun = number_in("LOCAL_WORLD_SIZE")) return std::max<int64_t>(*torchrun, 1);
  // A loader that takes all rows, as for validation on rank 0, still shares the host.
  int64_t ranks = std::max(world_size, number_in("WORLD_SIZE").value_or(1));
  if (ranks > 1 && !ranks_meet_on_loopback()) ranks = std::min(ranks, count_rank_processes());
  if (const auto tasks = environment("SLURM_STEP_TASKS_PER_NODE"); tasks && is_slurm_task()) {
    ranks = std::max(ranks, tasks_on_node(*tasks, number_in("SLURM_NODEID").value_or(0)));
  }
  return ranks;
}

}  // namespace headrace::loader
