#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/column/cells.h"

namespace headrace::formats {

/// Decodes Parquet's RLE and bit-packed hybrid encoding, which holds a page's levels and its
/// dictionary indices.
class RleDecoder {
 public:
  RleDecoder() = default;

  /// Values have `width` bits, and must be below `limit`. `bytes` must outlive the decoder.
  RleDecoder(Cell bytes, unsigned width, uint32_t limit);

  /// Like the constructor, but a run that claims a whole group past the end is damage. Otherwise
  /// one wrong header would turn the later runs into levels, which no range check could notice.
  static RleDecoder levels(Cell bytes, unsigned width, uint32_t limit);

  /// For the levels of old files, which are one bit-packed run without a header. Like Arrow, it
  /// reads each byte from its lowest bit, though the format says the highest.
  static RleDecoder packed(Cell bytes, unsigned width, uint32_t limit, int64_t count);

  /// Returns false for damaged data. `T` is uint32_t, or uint8_t for a width of up to eight.
  template <typename T>
  [[nodiscard]] bool read(std::span<T> out);

  /// Skips the next `count` values and returns true, if they are one run of `value`.
  bool skip_run_of(uint32_t value, int64_t count);

 private:
  bool start_run();

  /// Reads from the current bit-packed run.
  template <typename T>
  bool read_packed(std::span<T> out);

  Cell rest_;  ///< The bytes from the next run on.
  unsigned width_ = 0;
  uint32_t limit_ = 0;
  bool whole_runs_ = false;
  int64_t run_left_ = 0;
  bool packed_ = false;
  uint32_t repeated_ = 0;
  Cell packed_bytes_;  ///< From the current run to the end of the data.
  int64_t packed_done_ = 0;
};

}  // namespace headrace::formats
