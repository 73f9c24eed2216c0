#pragma once

#include <nanobind/nanobind.h>

// Once Python is shutting down, it ends any other thread that asks for the GIL by unwinding its
// stack, from our own request or from within Python code that we have called. C++ frames do not
// survive that, so the destructors here park the thread for good instead. Use these classes in
// place of nanobind's.
namespace headrace::python {

/// Holds the GIL, on any thread.
class Gil {
 public:
  Gil();
  Gil(const Gil&) = delete;
  Gil& operator=(const Gil&) = delete;
  ~Gil();

 private:
  PyGILState_STATE state_;
};

/// Releases the GIL.
class NoGil {
 public:
  NoGil();
  NoGil(const NoGil&) = delete;
  NoGil& operator=(const NoGil&) = delete;
  ~NoGil();

 private:
  PyThreadState* thread_;
};

}  // namespace headrace::python
