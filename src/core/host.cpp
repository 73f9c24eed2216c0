#include "core/host.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "core/arithmetic.h"
#include "core/environment.h"

namespace headrace::inline core {
namespace {

/// Returns the folders of this process's cgroup (version 2) and of its ancestors, whose limits all
/// apply.
std::vector<std::string> control_groups() {
  const std::string root = "/sys/fs/cgroup";
  std::vector<std::string> folders = {root};
  std::ifstream file("/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::string path = line.substr(3); path.size() > 1; path.resize(path.rfind('/'))) {
      folders.push_back(root + path);
    }
  }
  return folders;
}

/// Returns the numbers at the start of a file. There are none if the file is missing or says "max".
std::vector<int64_t> numbers_in(const std::string& path) {
  std::vector<int64_t> numbers;
  std::ifstream file(path);
  for (int64_t number = 0; file >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

/// Counts the CPUs in the affinity mask of `process`, capped by this process's cgroup quota.
int cpus_of(pid_t process) {
  cpu_set_t set;
  int64_t cpus = sched_getaffinity(process, sizeof set, &set) == 0
                     ? CPU_COUNT(&set)
                     : static_cast<int>(std::thread::hardware_concurrency());
  for (const std::string& group : control_groups()) {
    const auto quota = numbers_in(group + "/cpu.max");
    if (quota.size() == 2) cpus = std::min(cpus, divide_up(quota[0], quota[1]));
  }
  const auto quota = numbers_in("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
  const auto period = numbers_in("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  if (!quota.empty() && !period.empty()) cpus = std::min(cpus, divide_up(quota[0], period[0]));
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
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::vector<std::string> files = {"/sys/fs/cgroup/memory/memory.limit_in_bytes"};
  for (const std::string& group : control_groups()) files.push_back(group + "/memory.max");
  for (const std::string& file : files) {
    for (const int64_t limit : numbers_in(file)) bytes = std::min(bytes, limit);
  }
  return bytes;
}

}  // namespace headrace::inline core
