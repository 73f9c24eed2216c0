#include "core/host.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <thread>

#include "core/control_group.h"
#include "core/environment.h"

namespace headrace::inline core {
namespace {

/// Counts the CPUs in the affinity mask of `process`, capped by this process's cgroup quota.
int cpus_of(pid_t process) {
  cpu_set_t set;
  int64_t cpus = sched_getaffinity(process, sizeof set, &set) == 0
                     ? CPU_COUNT(&set)
                     : static_cast<int>(std::thread::hardware_concurrency());
  cpus = std::min(cpus, ControlGroups().cpus().value_or(cpus));
  return static_cast<int>(std::max<int64_t>(cpus, 1));
}

}  // namespace

int usable_cpus() {
  return cpus_of(0);
}

int cpus_as_one_of(int64_t ranks) {
  const int own = usable_cpus();
  int64_t all = cpus_of(getppid());
  // Under Slurm the parent is Slurm's daemon, which may use more CPUs than the job was granted.
  if (const auto granted = environment("SLURM_CPUS_ON_NODE")) {
    all = std::min<int64_t>(all, std::strtoll(granted->c_str(), nullptr, 10));
  }
  return static_cast<int>(std::clamp<int64_t>(std::max<int64_t>(own, all) / ranks, 1, own));
}

int64_t usable_memory_bytes() {
  const int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(bytes, ControlGroups().memory_bytes().value_or(bytes));
}

}  // namespace headrace::inline core
