#include "shuffle/stream/record_table.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/arithmetic.h"
#include "core/memory/fixed_copy.h"
#include "dataset/records/prefetch_record.h"

namespace headrace::shuffle {
namespace {

constexpr int64_t kPointerBytes = sizeof(const std::byte*);

}  // namespace

RecordTable::RecordTable(const dataset::RecordLayout& layout, int64_t slots, int64_t record_bytes,
                         BufferPool pool)
    : layout_(&layout),
      pool_(std::move(pool)),
      stride_(layout.ragged() ? 0 : layout.fixed_bytes()),
      slots_(pool_.allocate(slots * (layout.ragged() ? kPointerBytes : stride_))),
      chunk_bytes_(std::min(slots * record_bytes / 16, 4 * kMiB)) {}

int64_t RecordTable::bytes_for(const dataset::RecordLayout& layout, int64_t slots,
                               int64_t record_bytes) {
  const int64_t bytes = slots * (record_bytes + (layout.ragged() ? kPointerBytes : 0));
  return bytes + (bytes / (layout.ragged() ? 6 : 16)) + 512;
}

int64_t RecordTable::bytes() const {
  int64_t total = slots_.size();
  for (const Buffer& chunk : chunks_) total += chunk.size();
  return total;
}

std::byte* RecordTable::room_for(int64_t bytes) {
  // A large record would waste much of a shared chunk, so it gets its own. The shared chunk stays
  // last in `chunks_`.
  if (bytes > chunk_bytes_ / 8) {
    if (chunks_.empty()) chunks_.emplace_back();
    return chunks_.insert(std::prev(chunks_.end()), pool_.allocate(bytes))->data();
  }
  if (chunks_.empty() || chunk_used_ + bytes > chunks_.back().size()) {
    chunks_.push_back(pool_.allocate(chunk_bytes_));
    chunk_used_ = 0;
  }
  return chunks_.back().data() + std::exchange(chunk_used_, chunk_used_ + bytes);
}

void RecordTable::pack(int64_t first_slot, std::span<const Column> columns, int64_t rows) {
  if (stride_ > 0) {
    layout_->pack(columns, rows, slots_.data() + (first_slot * stride_));
    return;
  }
  std::byte* record = room_for(layout_->packed_bytes(columns, rows));
  layout_->pack(columns, rows, record);
  for (int64_t slot = first_slot; slot < first_slot + rows; ++slot) {
    pointers()[slot] = record;
    record += layout_->record_bytes(record);
  }
}

void RecordTable::place(std::span<const int64_t> slots, std::span<const std::byte* const> records) {
  if (stride_ == 0) {
    for (size_t i = 0; i < slots.size(); ++i) {
      const int64_t bytes = layout_->record_bytes(records[i]);
      pointers()[slots[i]] =
          static_cast<std::byte*>(std::memcpy(room_for(bytes), records[i], bytes));
    }
    return;
  }
  with_fixed_copy(stride_, [=, base = slots_.data(), stride = stride_](const auto& copy) {
    constexpr size_t kAhead = 16;
    for (size_t i = 0; i < slots.size(); ++i) {
      if (i + kAhead < slots.size())
        dataset::prefetch_record(base + (slots[i + kAhead] * stride), stride);
      copy(base + (slots[i] * stride), records[i]);
    }
  });
}

}  // namespace headrace::shuffle
