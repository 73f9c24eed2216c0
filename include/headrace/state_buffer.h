#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "headrace/fields.h"

namespace headrace {

/// A block of a tensor's items, with an offset and a size on each axis.
struct Box {
  std::vector<int64_t> offsets;
  std::vector<int64_t> sizes;

  bool operator==(const Box&) const = default;
};
HEADRACE_FIELDS(Box, offsets, sizes)

/// The part of a tensor that one buffer of a sharded state holds, in row-major order. Two pieces of
/// a tensor have the same box, or do not meet.
struct Piece {
  std::vector<int64_t> shape;  ///< That of the whole tensor.
  Box box;
  std::string dtype;  ///< As PyTorch names it, such as "bfloat16".
  int64_t item_bytes = 1;
  bool replicated = false;  ///< Whether every rank has the whole tensor.

  bool operator==(const Piece&) const = default;
};
HEADRACE_FIELDS(Piece, shape, box, dtype, item_bytes, replicated)

/// The box that a rank needs of the tensor whose pieces have that name.
struct WantedPiece {
  std::string name;
  Box box;
};

/// The keys and indices that lead to a value in nested dicts and lists.
using StatePath = std::vector<std::variant<std::string, int64_t>>;

/// Describes one of the named buffers that make up the attached state, such as a tensor's memory.
struct BufferInfo {
  std::string name;
  int64_t size = 0;
  uint64_t digest = 0;  ///< Buffers of equal size and digest are taken to hold the same bytes.
  bool frozen = false;  ///< Whether checkpoints leave it out, as the function builds it again.

  // These two are for a sharded state.
  std::optional<Piece> piece;
  /// Where `torch.distributed.checkpoint` finds it. If it has paths and is no piece, it is a
  /// pickle.
  std::vector<StatePath> paths;

  bool operator==(const BufferInfo&) const = default;
};
HEADRACE_FIELDS(BufferInfo, name, size, digest, frozen, piece, paths)

/// A buffer that is read from where its owner keeps it, which may be a device.
struct StateBuffer {
  BufferInfo info;
  std::function<void(int64_t offset, std::span<std::byte> out)> read;
};

/// A buffer's copy in host memory. It does not change while anyone else holds `data`.
struct SavedBuffer {
  BufferInfo info;
  std::shared_ptr<std::byte> data;

  [[nodiscard]] std::span<std::byte> bytes() const {
    return {data.get(), static_cast<size_t>(info.size)};
  }
};

}  // namespace headrace
