#pragma once

#include <cstddef>
#include <cstdint>

namespace headrace::inline core {

/// While one of these lives, mappings that a `BufferPool` is done with are kept for other pools, up
/// to 256 MiB. It serves a series of short-lived loaders, which would each touch fresh memory.
class SparePages {
 public:
  SparePages();
  ~SparePages();
  SparePages(const SparePages&) = delete;
  SparePages& operator=(const SparePages&) = delete;

  /// Returns a kept mapping of exactly that size, or null.
  static std::byte* take(int64_t bytes);

  /// Returns false if the caller must unmap it.
  static bool keep(std::byte* memory, int64_t bytes);
};

}  // namespace headrace::inline core
