#include "column_allocator.h"

#include <atomic>
#include <memory>
#include <utility>

#include "long_call.h"

namespace headrace::python {
namespace {

struct Reference {
  nb::object object;
  Reference* next = nullptr;
};

/// A thread that drops a buffer must not wait for the GIL, whose holder may be waiting for that
/// thread. It leaves the reference on this list, which has no lock for a forked child to inherit.
std::atomic<Reference*> dropped = nullptr;

/// Returns a handle on `object` that any thread may copy and drop.
std::shared_ptr<Reference> share(nb::object object) {
  return {new Reference{std::move(object)}, [](Reference* reference) {
            Reference* first = dropped;
            reference->next = first;
            while (!dropped.compare_exchange_weak(first, reference)) reference->next = first;
          }};
}

}  // namespace

ColumnAllocator to_allocator(const nb::callable& allocate) {
  return [function = share(allocate)](int64_t bytes) {
    Buffer buffer;
    with_gil([&] {
      release_dropped_columns();
      const nb::object made = function->object(bytes);
      auto* const memory = static_cast<std::byte*>(PyLong_AsVoidPtr(made[1].ptr()));
      if (PyErr_Occurred() != nullptr) throw nb::python_error();
      buffer = {std::shared_ptr<std::byte>(share(made[0]), memory), bytes};
    });
    return buffer;
  };
}

void release_dropped_columns() {
  for (Reference* next = dropped.exchange(nullptr); next != nullptr;) {
    const std::unique_ptr<Reference> reference(next);
    next = reference->next;
  }
}

}  // namespace headrace::python
