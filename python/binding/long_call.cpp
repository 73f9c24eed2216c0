#include "long_call.h"

#include <pthread.h>

#include <chrono>
#include <mutex>
#include <string>
#include <vector>

#include "bindings.h"
#include "headrace/interrupt.h"
#include "headrace/warning.h"

namespace headrace::python {
namespace {

struct WarningQueue {
  std::mutex mutex;
  std::vector<std::string> messages;
};

/// Never freed, as threads may warn during exit; replaced in a forked child, where it may be
/// locked.
WarningQueue* queue = nullptr;

void raise_warnings() {
  std::vector<std::string> messages;
  {
    const std::scoped_lock lock(queue->mutex);
    messages.swap(queue->messages);
  }
  for (const std::string& message : messages) {
    constexpr int kCallerOfOurPython = 2;
    if (PyErr_WarnEx(PyExc_UserWarning, to_text(message).c_str(), kCallerOfOurPython) != 0) {
      throw nb::python_error();
    }
  }
}

}  // namespace

void collect_warnings() {
  const auto renew = [] { queue = new WarningQueue; };
  renew();
  pthread_atfork(nullptr, nullptr, renew);
  set_warning_handler([](const std::string& message) {
    const std::scoped_lock lock(queue->mutex);
    queue->messages.push_back(message);
  });
}

void run_without_gil(const std::function<void()>& call) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kSignalPeriod{50};
  auto last_look = Clock::now();
  try {
    const nb::gil_scoped_release release;
    const InterruptScope scope([&] {
      if (Clock::now() < last_look + kSignalPeriod) return;
      const nb::gil_scoped_acquire acquire;
      last_look = Clock::now();
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      raise_warnings();
    });
    call();
  } catch (...) {
    raise_warnings();
    throw;
  }
  raise_warnings();
}

}  // namespace headrace::python
