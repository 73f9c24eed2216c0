#include "storage/s3/memory_pool.h"

#include <arrow/status.h>

#include <algorithm>
#include <cstring>

#include "core/arithmetic.h"
#include "core/memory/pages.h"

namespace headrace::storage {
namespace {

constexpr int64_t kLargeBytes = kMiB;

class S3MemoryPool : public arrow::ProxyMemoryPool {
 public:
  S3MemoryPool() : ProxyMemoryPool(arrow::system_memory_pool()) {}

  arrow::Status Allocate(int64_t size, int64_t alignment, uint8_t** out) override {
    if (size < kLargeBytes) return ProxyMemoryPool::Allocate(size, alignment, out);
    *out = reinterpret_cast<uint8_t*>(map_pages(size));
    if (*out == nullptr) return arrow::Status::OutOfMemory("no memory for ", size, " bytes");
    return arrow::Status::OK();
  }

  arrow::Status Reallocate(int64_t old_size, int64_t new_size, int64_t alignment,
                           uint8_t** buffer) override {
    uint8_t* moved = nullptr;
    ARROW_RETURN_NOT_OK(Allocate(new_size, alignment, &moved));
    std::memcpy(moved, *buffer, std::min(old_size, new_size));
    Free(*buffer, old_size, alignment);
    *buffer = moved;
    return arrow::Status::OK();
  }

  void Free(uint8_t* buffer, int64_t size, int64_t alignment) override {
    if (size < kLargeBytes) {
      ProxyMemoryPool::Free(buffer, size, alignment);
    } else {
      unmap_pages(reinterpret_cast<std::byte*>(buffer), size);
    }
  }
};

}  // namespace

arrow::MemoryPool* s3_memory_pool() {
  // The pool is never destroyed, because abandoned requests may outlive the static objects.
  static auto* const pool = new S3MemoryPool;
  return pool;
}

}  // namespace headrace::storage
