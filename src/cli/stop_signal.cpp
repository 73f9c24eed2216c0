#include "stop_signal.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

#include "headrace/error.h"

namespace headrace::cli {
namespace {

std::atomic<int> received = 0;

void defer(int number) {
  received = number;
  std::signal(number, SIG_DFL);
}

}  // namespace

void defer_stop_signals() {
  for (const int number : {SIGINT, SIGTERM}) {
    // A shell starts background jobs with SIGINT ignored, and it must stay ignored.
    if (std::signal(number, defer) == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

void check_stop_signal() {
  if (received != 0) throw Error("interrupted");
}

void raise_stop_signal() {
  if (received != 0) std::raise(received);
}

}  // namespace headrace::cli
