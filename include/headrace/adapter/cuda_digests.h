#pragma once

#include <cstdint>
#include <span>

namespace headrace {

/// Memory on a GPU.
struct DeviceBytes {
  uint64_t address = 0;
  uint64_t size = 0;
};

/// Queues kernels on a CUDA stream, which add a hash of each piece to its own 64-bit number in the
/// array at `sums`. The hash depends on the piece's bytes alone, and is not for storing.
///
/// The GPU's context must be current on the calling thread. The build needs no CUDA toolkit.
void add_cuda_digests(std::span<const DeviceBytes> pieces, uint64_t sums, void* stream);

}  // namespace headrace
