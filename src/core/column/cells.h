#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "core/memory/buffer_pool.h"
#include "headrace/batch.h"

namespace headrace::inline core {

using Cell = std::span<const std::byte>;

inline std::string_view text_of(Cell cell) {
  return {reinterpret_cast<const char*>(cell.data()), cell.size()};
}

inline Cell cell_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

/// Cells lie at any address.
template <typename T>
T load_unaligned(const std::byte* from) {
  T value{};
  std::memcpy(&value, from, sizeof value);
  return value;
}

[[nodiscard]] inline bool lists_cells(Kind kind) {
  return kind == Kind::kBytesList || kind == Kind::kStringList;
}

/// Collects the cells of a ragged column, when their sizes are not known beforehand.
class CellWriter {
 public:
  explicit CellWriter(BufferPool pool) : pool_(std::move(pool)) {}

  /// So many more bytes of the open cell, to be filled before the next call.
  std::byte* extend(int64_t bytes);
  void append(Cell bytes);
  void append_item(Cell bytes);

  [[nodiscard]] int64_t open_bytes() const { return used_ - (ends_.empty() ? 0 : ends_.back()); }
  void empty_open_cell() { used_ -= open_bytes(); }
  void close_cell() { ends_.push_back(used_); }

  /// Sets the cells and owners of `out`, and starts afresh.
  void finish(Column& out);

 private:
  BufferPool pool_;
  Buffer buffer_;
  int64_t used_ = 0;
  int64_t expected_ = 256;
  std::vector<int64_t> ends_;
};

}  // namespace headrace::inline core
