#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/memory/buffer_pool.h"
#include "dataset/records/record_layout.h"

namespace headrace::shuffle {

/// Records in numbered slots, filled by one thread and then read by many.
class RecordTable {
 public:
  /// `layout` must outlive the table. `record_bytes` is the expected mean size of a record.
  RecordTable(const dataset::RecordLayout& layout, int64_t slots, int64_t record_bytes,
              BufferPool pool);

  /// Estimates the memory of such a table, including the pool's rounding.
  static int64_t bytes_for(const dataset::RecordLayout& layout, int64_t slots,
                           int64_t record_bytes);

  /// The memory that the table has allocated so far.
  [[nodiscard]] int64_t bytes() const;

  /// Packs rows into the slots from `first_slot` on.
  void pack(int64_t first_slot, std::span<const Column> columns, int64_t rows);

  /// Copies records into their slots.
  void place(std::span<const int64_t> slots, std::span<const std::byte* const> records);

  [[nodiscard]] const std::byte* at(int64_t slot) const {
    return stride_ > 0 ? slots_.data() + (slot * stride_) : pointers()[slot];
  }

 private:
  [[nodiscard]] const std::byte** pointers() const { return slots_.as<const std::byte*>().data(); }
  std::byte* room_for(int64_t bytes);

  const dataset::RecordLayout* layout_;
  BufferPool pool_;
  int64_t stride_;  ///< Zero for ragged records, whose slots hold pointers into `chunks_`.
  Buffer slots_;
  std::vector<Buffer> chunks_;
  int64_t chunk_bytes_;
  int64_t chunk_used_ = 0;
};

}  // namespace headrace::shuffle
