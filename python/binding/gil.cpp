#include "gil.h"

#include <sys/syscall.h>
#include <unistd.h>

namespace headrace::python {
namespace {

bool python_is_ending() {
#if PY_VERSION_HEX >= 0x030D0000
  return Py_IsFinalizing() != 0;
#else
  return _Py_IsFinalizing() != 0;
#endif
}

/// Parks the thread if Python is ending. The main thread is the one that ends it, and goes on.
void park_if_python_is_ending() {
  if (!python_is_ending() || syscall(SYS_gettid) == getpid()) return;
  while (true) pause();
}

/// Python may begin to end while `take` waits. Its unwinding then runs this destructor.
template <typename Take>
auto take_gil_or_park(const Take& take) {
  const struct Parking {
    ~Parking() { park_if_python_is_ending(); }
  } parking;
  park_if_python_is_ending();
  return take();
}

}  // namespace

Gil::Gil() : state_(take_gil_or_park(PyGILState_Ensure)) {}

Gil::~Gil() {
  park_if_python_is_ending();
  PyGILState_Release(state_);
}

NoGil::NoGil() : thread_(PyEval_SaveThread()) {}

NoGil::~NoGil() {
  take_gil_or_park([this] { PyEval_RestoreThread(thread_); });
}

}  // namespace headrace::python
