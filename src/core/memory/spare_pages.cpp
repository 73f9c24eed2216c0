#include "core/memory/spare_pages.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>

#include "core/arithmetic.h"
#include "core/memory/pages.h"

namespace headrace::inline core {
namespace {

constexpr int64_t kMaxSpareBytes = 256 * kMiB;

struct SpareMapping {
  std::byte* memory;
  int64_t bytes;
};

/// `take` and `keep` never wait for the lock, since a forked child may have inherited it.
struct SpareMappings {
  void trim(int64_t limit_bytes) {
    for (; bytes > limit_bytes; oldest_first.pop_front()) {
      unmap_pages(oldest_first.front().memory, oldest_first.front().bytes);
      bytes -= oldest_first.front().bytes;
    }
  }

  std::mutex mutex;
  std::deque<SpareMapping> oldest_first;
  int64_t bytes = 0;
};

std::atomic<int> spare_page_users = 0;

SpareMappings& spare_mappings() {
  static auto& spare = *new SpareMappings;  // Threads may outlast statics.
  return spare;
}

}  // namespace

SparePages::SparePages() {
  spare_mappings();
  ++spare_page_users;
}

SparePages::~SparePages() {
  SpareMappings& spare = spare_mappings();
  const std::scoped_lock lock(spare.mutex);
  if (--spare_page_users == 0) spare.trim(0);
}

std::byte* SparePages::take(int64_t bytes) {
  if (spare_page_users == 0) return nullptr;
  SpareMappings& spare = spare_mappings();
  const std::unique_lock lock(spare.mutex, std::try_to_lock);
  if (!lock) return nullptr;
  const auto found = std::ranges::find(spare.oldest_first, bytes, &SpareMapping::bytes);
  if (found == spare.oldest_first.end()) return nullptr;
  std::byte* const memory = found->memory;
  spare.oldest_first.erase(found);
  spare.bytes -= bytes;
  return memory;
}

bool SparePages::keep(std::byte* memory, int64_t bytes) {
  if (spare_page_users == 0 || bytes > kMaxSpareBytes) return false;
  SpareMappings& spare = spare_mappings();
  const std::unique_lock lock(spare.mutex, std::try_to_lock);
  if (!lock || spare_page_users == 0) return false;
  spare.oldest_first.push_back({memory, bytes});
  spare.bytes += bytes;
  spare.trim(kMaxSpareBytes);
  return true;
}

}  // namespace headrace::inline core
