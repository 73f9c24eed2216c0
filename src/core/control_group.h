#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace headrace::inline core {

/// Reads the limits of this process's cgroups, of version 1 or 2. Each limit is the lowest among
/// the group and its ancestors, since all of those apply.
struct ControlGroups {
  /// The CPU quota, rounded up to whole CPUs.
  [[nodiscard]] std::optional<int64_t> cpus() const;
  [[nodiscard]] std::optional<int64_t> memory_bytes() const;

  std::string listing = "/proc/self/cgroup";  ///< The file that names the process's groups.
  std::string mounts = "/sys/fs/cgroup";
};

}  // namespace headrace::inline core
