#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace headrace::dataset {

/// Reads rows of floats that are stored without loss in fewer bytes, since some of their places
/// only ever hold small whole numbers. Immutable.
class NarrowCodec {
 public:
  /// The bytes for each of a row's four or more values: 1 to 3 for an unsigned integer, 4 for any
  /// float.
  explicit NarrowCodec(std::vector<uint8_t> widths);

  [[nodiscard]] int64_t row_bytes() const { return row_bytes_; }
  [[nodiscard]] int64_t row_values() const { return std::ssize(widths_); }

  struct Rows {
    std::span<const std::byte* const> records;
    int64_t offset = 0;  ///< Of the row within its record.

    /// One of these is asked for with each row, so that memory works while the CPU does.
    std::span<const std::byte* const> later;
    int64_t later_bytes = 0;
  };

  void widen(const Rows& rows, float* out) const;

  /// Four neighbouring values, and how they are made of sixteen bytes within the row.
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
