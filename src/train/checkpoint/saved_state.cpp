#include "train/checkpoint/saved_state.h"

#include <algorithm>
#include <map>
#include <new>
#include <utility>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/memory/pages.h"
#include "headrace/byte_size.h"

namespace headrace::train {

std::vector<StateBuffer> readers_of(const SavedState& state) {
  std::vector<StateBuffer> readers;
  readers.reserve(state.buffers.size());
  for (const SavedBuffer& buffer : state.buffers) {
    readers.push_back({buffer.info, [data = buffer.data](int64_t offset, std::span<std::byte> out) {
                         std::copy_n(data.get() + offset, out.size(), out.begin());
                       }});
  }
  return readers;
}

std::shared_ptr<std::byte> allocate_state_memory(int64_t bytes) {
  constexpr int64_t kMinMappedBytes = kMiB;
  static constexpr std::align_val_t kAlignment{64};
  if (bytes < kMinMappedBytes) {
    return {static_cast<std::byte*>(operator new(bytes, kAlignment)),
            [](std::byte* memory) { operator delete(memory, kAlignment); }};
  }
  std::byte* const mapped = map_pages(bytes);
  if (mapped == nullptr) {
    fail<BudgetError>(
        "a worker has no memory for {} of its snapshot; use fewer workers on each machine",
        format_bytes(bytes));
  }
  return {mapped, [bytes](std::byte* memory) { unmap_pages(memory, bytes); }};
}

std::shared_ptr<std::byte> take_state_memory(std::vector<SavedBuffer>& spare, int64_t bytes) {
  for (SavedBuffer& it : spare) {
    if (it.info.size == bytes && it.data.use_count() == 1) return std::move(it.data);
  }
  return allocate_state_memory(bytes);
}

StateDraft::StateDraft(std::span<const BufferInfo> wanted, const SavedState* earlier) {
  // Each earlier buffer serves only once, so that each can later be overwritten by itself.
  std::multimap<std::pair<int64_t, uint64_t>, const SavedBuffer*> by_content;
  if (earlier != nullptr) {
    for (const SavedBuffer& it : earlier->buffers) {
      by_content.emplace(std::pair(it.info.size, it.info.digest), &it);
    }
  }
  for (const BufferInfo& info : wanted) {
    total_bytes_ += info.size;
    if (const auto equal = by_content.extract({info.size, info.digest})) {
      state.buffers.push_back({info, equal.mapped()->data});
      continue;
    }
    missing_.push_back(state.buffers.size());
    missing_bytes_ += info.size;
    state.buffers.push_back({info, nullptr});
  }
}

void StateDraft::allocate(std::vector<SavedBuffer> spare) {
  std::multimap<int64_t, std::shared_ptr<std::byte>> by_size;
  for (SavedBuffer& it : spare) {
    if (it.data.use_count() == 1) by_size.emplace(it.info.size, std::move(it.data));
  }
  for (const size_t index : missing_) {
    SavedBuffer& buffer = state.buffers[index];
    if (auto free = by_size.extract(buffer.info.size)) buffer.data = std::move(free.mapped());
  }
  by_size.clear();
  for (SavedBuffer& buffer : state.buffers) {
    if (!buffer.data) buffer.data = allocate_state_memory(buffer.info.size);
  }
}

void StateDraft::allocate_from(std::vector<SavedBuffer>& spare) {
  for (const size_t index : missing_) {
    state.buffers[index].data = take_state_memory(spare, state.buffers[index].info.size);
  }
}

SharedState StateDraft::copy_from(std::span<const StateBuffer> source) && {
  for (const size_t index : missing_) source[index].read(0, state.buffers[index].bytes());
  return std::make_shared<const SavedState>(std::move(state));
}

}  // namespace headrace::train
