#pragma once

#include <algorithm>
#include <cstdint>

#include "core/column/cells.h"

namespace headrace::formats {

/// Walks Thrift's compact encoding, in which Parquet keeps its footer and its pages' headers. It
/// accepts any bytes. Past their end it reads zeros, which close every open struct.
class ThriftReader {
 public:
  enum Type : uint8_t {
    kTrue = 1,
    kFalse,
    kByte,
    kI16,
    kI32,
    kI64,
    kDouble,
    kBinary,
    kList,
    kSet,
    kMap,
    kStruct,
    kUuid
  };

  explicit ThriftReader(Cell bytes) : rest_(bytes) {}

  [[nodiscard]] Cell rest() const { return rest_; }
  [[nodiscard]] bool ran_out() const { return ran_out_; }

  /// Whether the walk stopped at a value that nests over `kMaxNesting` levels.
  [[nodiscard]] bool too_deep() const { return too_deep_; }

  int32_t read_i32() {
    const uint32_t value = varint();
    return static_cast<int32_t>((value >> 1) ^ (0 - (value & 1)));
  }

  /// Calls `read(id, type)` for each field. If that returns false, the field's value is skipped.
  template <typename Read>
  void read_struct(const Read& read) {
    int16_t id = 0;
    for (uint8_t head = byte(); (head & 15) != 0; head = byte()) {
      id = static_cast<int16_t>(head >> 4 == 0 ? read_i32() : id + (head >> 4));
      const int type = head & 15;
      if (!read(id, type) && type != kTrue && type != kFalse) skip(type);
    }
  }

  /// Calls `read(type)` for each element, which it must read or skip.
  template <typename Read>
  void read_list(const Read& read) {
    const uint8_t head = byte();
    uint32_t count = head >> 4 == 15 ? varint() : head >> 4;
    for (; count > 0 && !ran_out_; --count) read(head & 15);
  }

  void skip(int type);

 private:
  uint8_t byte() {
    const auto value = rest_.empty() ? std::byte{0} : rest_.front();
    skip_bytes(1);
    return static_cast<uint8_t>(value);
  }

  void skip_bytes(uint64_t bytes) {
    ran_out_ = ran_out_ || bytes > rest_.size();
    rest_ = rest_.subspan(std::min<uint64_t>(bytes, rest_.size()));
  }

  /// Returns the low 32 bits of a varint, as Thrift does for lengths and counts.
  uint32_t varint();

  Cell rest_;
  int depth_ = 0;
  bool ran_out_ = false;
  bool too_deep_ = false;
};

}  // namespace headrace::formats
