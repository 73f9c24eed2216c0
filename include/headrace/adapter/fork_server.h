#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace headrace {

class Launcher;

/// A process that has already loaded the framework, and from which workers are forked. The server
/// and its workers end with the process that started it. This is a cheap, thread-safe handle, which
/// any number of jobs can share.
class ForkServer {
 public:
  /// The descriptor on which the server's process finds its driver.
  static constexpr int kDescriptor = 3;

  /// Runs `command`, which loads what workers need and then calls `serve`. It is run again if its
  /// process is lost.
  explicit ForkServer(std::vector<std::string> command);

  /// Runs the server. In each forked child it returns a descriptor for `run_worker`. In the server
  /// it returns nothing, once the driver has gone. `fork` lets an interpreter do the forking.
  static std::optional<int> serve(const std::function<int64_t()>& fork);

  [[nodiscard]] const std::shared_ptr<Launcher>& launcher() const { return launcher_; }

 private:
  std::shared_ptr<Launcher> launcher_;
};

}  // namespace headrace
