#pragma once

#include <poll.h>
#include <sys/eventfd.h>

#include <vector>

#include "storage/local/file_descriptor.h"

namespace headrace::train {

/// An eventfd with which one thread wakes another that is in `poll`.
class WakeupFd {
 public:
  WakeupFd() : event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd") {
    if (event_.number() < 0) storage::fail_system_call("create", "an event descriptor");
  }

  void notify() const { eventfd_write(event_.number(), 1); }

  /// Waits until `notify` is called, one of `watched` is ready, or `seconds` have passed.
  void wait(std::vector<pollfd> watched, double seconds) const {
    watched.push_back({event_.number(), POLLIN});
    poll(watched.data(), watched.size(), static_cast<int>(seconds * 1000) + 1);
    eventfd_t count = 0;
    if (watched.back().revents != 0) eventfd_read(event_.number(), &count);
  }

 private:
  storage::FileDescriptor event_;
};

}  // namespace headrace::train
