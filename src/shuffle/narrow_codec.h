#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace headrace {

/// Reads rows of floats that are stored without loss in fewer bytes, since some of their places
/// only ever hold small whole numbers. Immutable.
class NarrowCodec {
 public:
  /// The bytes for each of a row's four or more values: 1 to 3 for an unsigned integer, 4 for any
  /// float.
  explicit NarrowCodec(std::vector<uint8_t> widths);

  [[nodiscard]] int64_t row_bytes() const { return row_bytes_; }

  void widen(const uint8_t* in, std::span<float> values) const;

  /// Four neighbouring values, and how their bytes move.
  struct alignas(16) Group {
    std::array<uint8_t, 16> to_wide;
    std::array<int32_t, 4> raw;  ///< All bits set for a float that is kept as it is.
    int64_t first_value;
    int64_t first_byte;
    bool any_raw;
  };

  /// Rows that have sixteen bytes to spare after them, as a group is moved whole.
  struct Rows {
    std::span<const Group> groups;
    int64_t count;
    int64_t values;
    int64_t bytes;
  };

 private:
  [[nodiscard]] Rows roomy_rows(size_t values) const;

  std::vector<uint8_t> widths_;
  std::vector<Group> groups_;
  int64_t row_bytes_;
};

}  // namespace headrace
