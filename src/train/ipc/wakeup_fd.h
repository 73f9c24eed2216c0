#pragma once

#include <poll.h>
#include <sys/eventfd.h>

#include <vector>

#include "storage/local/file_descriptor.h"

namespace headrace::train {

/// Wakes a thread that waits for descriptors.
class WakeupFd {
 public:
  WakeupFd() : event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "doorbell") {
    if (event_.number() < 0) storage::fail_system_call("create", "an event descriptor");
  }

  void ring() const { eventfd_write(event_.number(), 1); }

  /// Until it rings, one of `watched` is ready, or the time is up.
  void wait(std::vector<pollfd> watched, double seconds) const {
    watched.push_back({event_.number(), POLLIN});
    poll(watched.data(), watched.size(), static_cast<int>(seconds * 1000) + 1);
    eventfd_t rings = 0;
    if (watched.back().revents != 0) eventfd_read(event_.number(), &rings);
  }

 private:
  storage::FileDescriptor event_;
};

}  // namespace headrace::train
