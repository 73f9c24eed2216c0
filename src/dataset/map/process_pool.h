#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/memory/buffer_pool.h"
#include "core/thread/fork_guard.h"
#include "dataset/map/process_launcher.h"
#include "storage/local/file_descriptor.h"

namespace headrace::dataset {

/// The processes that run one function. They start when they are needed, stay for later epochs and
/// loaders, and end with this. Thread-safe.
class MapProcessPool {
 public:
  /// If a `socket` is given, whatever serves it is used in place of any process.
  MapProcessPool(std::string spec, int64_t most,
                 const std::shared_ptr<storage::FileDescriptor>& socket);
  ~MapProcessPool();
  MapProcessPool(const MapProcessPool&) = delete;
  MapProcessPool& operator=(const MapProcessPool&) = delete;

  /// Waits for a free process and its reply, cancellably. Throws what its function threw.
  Buffer call(const Buffer& request, const BufferPool& pool);

  /// Ends the processes that no call is using. One that was given as a socket stays.
  void stop_idle();

 private:
  class Process;

  std::unique_ptr<Process> borrow();
  std::unique_ptr<Process> start(std::unique_lock<std::mutex>& lock);
  void give_back(std::unique_ptr<Process> process);

  MapLauncher launcher_;
  int64_t most_;
  bool given_socket_;
  ForkGuard guard_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<std::unique_ptr<Process>> idle_;
  int64_t lent_ = 0;
  bool starting_ = false;  ///< Whether a thread is using `launcher_`, without the lock.
};

}  // namespace headrace::dataset
