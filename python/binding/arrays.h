#pragma once

#include <nanobind/ndarray.h>

#include <span>
#include <utility>

#include "bindings.h"

// NumPy arrays and strings over the engine's memory.
namespace headrace::python {

/// The bytes of an array, as Python code hands them over.
using ArrayBytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

/// Returns a capsule that owns `held`.
template <typename Held>
nb::capsule keep(Held held) {
  return nb::capsule(new Held(std::move(held)),
                     [](void* pointer) noexcept { delete static_cast<Held*>(pointer); });
}

/// Returns [rows, ...] of an array field. It shares `values`, and keeps them alive.
nb::object to_array(const Buffer& values, int64_t rows, const Field& field);

/// Returns a str if it is to be `decoded`, and else bytes.
nb::object to_string(std::span<const std::byte> cell, bool decoded);

/// Returns fresh memory that is aligned for any number.
Buffer uninitialised(int64_t bytes);

}  // namespace headrace::python
