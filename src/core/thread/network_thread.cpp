#include "core/thread/network_thread.h"

#include <pthread.h>

#include <csignal>
#include <system_error>
#include <thread>
#include <utility>

#include "core/fail.h"

namespace headrace::inline core {

void start_network_thread(std::function<void()> body) {
  try {
    std::thread([body = std::move(body)] {
      pthread_setname_np(pthread_self(), "hr-network");
      // A write to a connection that was reset must fail, not end the process.
      sigset_t blocked;
      sigemptyset(&blocked);
      sigaddset(&blocked, SIGPIPE);
      pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
      body();
    }).detach();
  } catch (const std::system_error& error) {
    fail<IoError>("cannot start a thread ({}); raise the limit on processes", error.what());
  }
}

}  // namespace headrace::inline core
