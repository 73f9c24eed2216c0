#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace headrace::dataset {

/// Decodes narrow rows. A narrow row stores float32 values without loss in fewer bytes, because
/// some of its columns only ever hold small whole numbers. Immutable.
class NarrowCodec {
 public:
  /// `widths` gives the bytes of each value in a row: 1 to 3 for an unsigned integer, and 4 for any
  /// float. A row must have at least four values.
  explicit NarrowCodec(std::vector<uint8_t> widths);

  [[nodiscard]] int64_t row_bytes() const { return row_bytes_; }
  [[nodiscard]] int64_t row_values() const { return std::ssize(widths_); }

  struct Rows {
    std::span<const std::byte* const> records;
    int64_t offset = 0;  ///< The offset of the narrow row within its record.

    /// One of these records is prefetched with each row, so that memory loads overlap the decoding.
    std::span<const std::byte* const> later;
    int64_t later_bytes = 0;
  };

  void widen(const Rows& rows, float* out) const;

  /// Four neighbouring values, and the byte shuffle that makes them from sixteen bytes of the row.
  struct alignas(16) Group {
    std::array<uint8_t, 16> to_wide;
    std::array<int32_t, 4> raw;  ///< All bits set for a float that is kept as it is.
    int64_t first_value;
    int64_t first_byte;
  };

 private:
  std::vector<uint8_t> widths_;
  std::vector<Group> groups_;
  int64_t row_bytes_;
};

}  // namespace headrace::dataset
