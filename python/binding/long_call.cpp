#include "long_call.h"

#include <pthread.h>

#include <chrono>
#include <mutex>
#include <string>
#include <vector>

#include "bindings.h"
#include "gil.h"
#include "headrace/interrupt.h"
#include "headrace/warning.h"

namespace headrace::python {
namespace {

struct WarningQueue {
  std::mutex mutex;
  std::vector<std::string> messages;
};

/// The queue is never freed, as threads may warn during exit. A forked child replaces it, since it
/// may have inherited a locked mutex.
WarningQueue* queue = nullptr;

/// Returns the stack level of the nearest caller outside this package, whose line a warning names.
int users_stack_level() {
  int level = 1;
  for (nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
       frame.is_valid() && !frame.is_none(); frame = frame.attr("f_back")) {
    const nb::str module(frame.attr("f_globals").attr("get")("__name__"));
    if (!std::string_view(module.c_str()).starts_with("headrace.")) break;
    ++level;
  }
  return level;
}

void raise_warnings() {
  std::vector<std::string> messages;
  {
    const std::scoped_lock lock(queue->mutex);
    messages.swap(queue->messages);
  }
  for (const std::string& message : messages) {
    if (PyErr_WarnEx(PyExc_UserWarning, to_text(message).c_str(), users_stack_level()) != 0) {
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

void run_quietly(const std::function<void()>& call) {
  const NoGil released;
  call();
}

void with_gil(const std::function<void()>& call) {
  const Gil gil;
  call();
}

void run_without_gil(const std::function<void()>& call) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kSignalPeriod{50};
  auto last_look = Clock::now();
  std::exception_ptr failure;
  try {
    const NoGil released;
    const InterruptScope scope([&] {
      if (Clock::now() < last_look + kSignalPeriod) return;
      const Gil gil;
      last_look = Clock::now();
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      raise_warnings();
    });
    call();
  } catch (...) {
    failure = std::current_exception();
  }
  raise_warnings();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace headrace::python
