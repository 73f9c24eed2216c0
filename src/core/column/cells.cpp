#include "core/column/cells.h"

#include <algorithm>
#include <utility>

namespace headrace::inline core {

std::byte* CellWriter::extend(int64_t bytes) {
  if (buffer_.data() == nullptr || used_ + bytes > buffer_.size()) {
    const Buffer old = buffer_;
    buffer_ = pool_.allocate(std::max({used_ + bytes, 2 * used_, expected_}));
    std::copy_n(old.data(), used_, buffer_.data());
  }
  return buffer_.data() + std::exchange(used_, used_ + bytes);
}

void CellWriter::append(Cell bytes) {
  std::ranges::copy(bytes, extend(std::ssize(bytes)));
}

void CellWriter::append_item(Cell bytes) {
  const auto length = static_cast<uint32_t>(bytes.size());
  append(std::as_bytes(std::span(&length, 1)));
  append(bytes);
}

void CellWriter::finish(Column& out) {
  out.cells.clear();
  out.cells.reserve(ends_.size());
  int64_t begin = 0;
  for (const int64_t end : ends_) {
    out.cells.emplace_back(buffer_.data() + begin, end - begin);
    begin = end;
  }
  out.owners = {std::exchange(buffer_, {})};
  expected_ = used_ + (used_ / 4);
  used_ = 0;
  ends_.clear();
}

}  // namespace headrace::inline core
