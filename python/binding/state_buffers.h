#pragma once

#include <nanobind/ndarray.h>

#include <cstdint>
#include <memory>

#include "bindings.h"
#include "headrace/state_buffer.h"

namespace headrace::python {

using ByteArray = nb::ndarray<nb::numpy, uint8_t, nb::ndim<1>, nb::c_contig>;

/// Returns an array that shares the buffer's memory. Call it with the GIL.
inline ByteArray array_of(const SavedBuffer& buffer) {
  using Held = std::shared_ptr<std::byte>;
  const nb::capsule owner(new Held(buffer.data),
                          [](void* held) noexcept { delete static_cast<Held*>(held); });
  return {buffer.data.get(), {buffer.bytes().size()}, owner};
}

}  // namespace headrace::python
