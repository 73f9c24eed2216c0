#pragma once

#include "bindings.h"
#include "headrace/loader_options.h"

namespace headrace::python {

/// Adapts a Python function, which takes a size and returns the memory's owner and its address.
ColumnAllocator to_allocator(const nb::callable& allocate);

/// Releases the owners of the buffers that native code has dropped. The caller holds the GIL.
void release_dropped_columns();

}  // namespace headrace::python
