#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "headrace/state_buffer.h"

namespace headrace::train {

/// A copy of the attached state in host memory. Two of them share the buffers that are equal.
struct SavedState {
  std::vector<SavedBuffer> buffers;
  bool lacks_frozen = false;  ///< Whether it is from a checkpoint that leaves buffers out.
};
using SharedState = std::shared_ptr<const SavedState>;

/// Whether a buffer differs from shard to shard, so that its loss needs a twin or a copy.
inline bool is_shards_own(const BufferInfo& info) {
  return info.piece && !info.piece->replicated;
}

/// The buffers hold on to the memory that they read from.
std::vector<StateBuffer> readers_of(const SavedState& state);

template <typename Buffers>
std::vector<BufferInfo> infos_of(const Buffers& buffers) {
  std::vector<BufferInfo> infos;
  infos.reserve(buffers.size());
  for (const auto& buffer : buffers) infos.push_back(buffer.info);
  return infos;
}

/// Returns memory for a buffer, which goes back to the system when it is freed.
std::shared_ptr<std::byte> allocate_state_memory(int64_t bytes);

/// Takes the memory of one of the `spare` buffers that nobody else holds, or else allocates it.
std::shared_ptr<std::byte> take_state_memory(std::vector<SavedBuffer>& spare, int64_t bytes);

/// A `SavedState` that is being made. It starts with what an earlier one has already.
class StateDraft {
 public:
  /// `earlier` may be null.
  StateDraft(std::span<const BufferInfo> wanted, const SavedState* earlier);

  /// The indices of the buffers that have yet to be filled.
  [[nodiscard]] const std::vector<size_t>& missing() const { return missing_; }
  [[nodiscard]] int64_t missing_bytes() const { return missing_bytes_; }
  [[nodiscard]] int64_t total_bytes() const { return total_bytes_; }

  /// Gives the missing buffers memory. It takes that of the `spare` buffers which nobody else
  /// holds, and frees the rest of those first.
  void allocate(std::vector<SavedBuffer> spare = {});

  /// Like `allocate`, but leaves the rest in `spare`.
  void allocate_from(std::vector<SavedBuffer>& spare);

  /// Copies the missing buffers from `source`, which the draft was made for.
  SharedState copy_from(std::span<const StateBuffer> source) &&;

  SavedState state;

 private:
  std::vector<size_t> missing_;
  int64_t missing_bytes_ = 0;
  int64_t total_bytes_ = 0;
};

}  // namespace headrace::train
