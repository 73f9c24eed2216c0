#include "core/control_group.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "core/arithmetic.h"

namespace headrace::inline core {
namespace {

/// Returns the folders of the process's group and of its ancestors, in the version 1 hierarchy of
/// `controller`, or in that of version 2 if `controller` is empty.
std::vector<std::string> group_folders(const ControlGroups& groups, const std::string& controller) {
  const std::string root = groups.mounts + '/' + controller;
  std::vector<std::string> folders = {root};
  std::ifstream file(groups.listing);
  // A line looks like "3:cpu,cpuacct:/slurm/job_7", or like "0::/user.slice" in version 2.
  for (std::string line; std::getline(file, line);) {
    const size_t start = line.find(':') + 1;
    const size_t end = line.find(":/", start);
    if (end == std::string::npos) continue;
    const std::string controllers = ',' + line.substr(start, end - start) + ',';
    if (controllers.find(',' + controller + ',') == std::string::npos) continue;
    std::string path = line.substr(end + 1);
    // A container may have its own group mounted as the root, while the listing has the whole path.
    while (!path.empty() && access((root + path).c_str(), F_OK) != 0) {
      path.erase(0, path.find('/', 1));
    }
    for (; path.size() > 1; path.resize(path.rfind('/'))) folders.push_back(root + path);
  }
  return folders;
}

/// Returns the numbers at the start of a file. There are none if the file is missing, or if it says
/// that there is no limit, which is "max" or -1.
std::vector<int64_t> numbers_in(const std::string& path) {
  std::vector<int64_t> numbers;
  std::ifstream file(path);
  for (int64_t number = 0; file >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

void lower_to(std::optional<int64_t>& limit, int64_t value) {
  limit = std::min(limit.value_or(value), value);
}

}  // namespace

std::optional<int64_t> ControlGroups::cpus() const {
  std::optional<int64_t> limit;
  for (const std::string& folder : group_folders(*this, "")) {
    const auto quota = numbers_in(folder + "/cpu.max");
    if (quota.size() == 2) lower_to(limit, divide_up(quota[0], quota[1]));
  }
  for (const std::string& folder : group_folders(*this, "cpu")) {
    const auto quota = numbers_in(folder + "/cpu.cfs_quota_us");
    const auto period = numbers_in(folder + "/cpu.cfs_period_us");
    if (!quota.empty() && !period.empty()) lower_to(limit, divide_up(quota[0], period[0]));
  }
  return limit;
}

std::optional<int64_t> ControlGroups::memory_bytes() const {
  std::optional<int64_t> limit;
  for (const std::string& folder : group_folders(*this, "")) {
    for (const int64_t bytes : numbers_in(folder + "/memory.max")) lower_to(limit, bytes);
  }
  for (const std::string& folder : group_folders(*this, "memory")) {
    for (const int64_t bytes : numbers_in(folder + "/memory.limit_in_bytes"))
      lower_to(limit, bytes);
  }
  return limit;
}

}  // namespace headrace::inline core
