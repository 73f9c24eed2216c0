#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/column/cells.h"
#include "formats/parquet/schema.h"

namespace headrace::formats {

/// A plain byte string starts with its length.
inline constexpr int64_t kStringLengthBytes = sizeof(uint32_t);

/// The size of one decoded physical value. Byte strings are decoded to `Cell`s.
int64_t decoded_value_bytes(Physical physical);

[[nodiscard]] constexpr bool decodes_to_cells(Physical physical) {
  return physical == Physical::kBytes || physical == Physical::kFixed;
}

/// Decodes the values of pages that do not refer to a dictionary. Damage throws a
/// parquet::ParquetException.
class ValueDecoder {
 public:
  /// `encoding` is a parquet::Encoding. Plain values are decoded by our code, and others by Arrow.
  static std::unique_ptr<ValueDecoder> create(const ParquetColumn& column, int encoding,
                                              const BufferPool& pool);

  virtual ~ValueDecoder() = default;

  /// Starts on the values of a page that has so many levels.
  virtual void start(Buffer values, int64_t levels) = 0;

  /// Returns the next `count` values. They are in `room`, or at any address within the page.
  virtual const std::byte* read(int64_t count, std::byte* room) = 0;

  /// The memory that the cells of the last `read` point into.
  [[nodiscard]] virtual Buffer owner() const = 0;

  /// Bytes that hold those cells with only ASCII between them, if there are any. They are UTF-8
  /// just if each cell is.
  [[nodiscard]] virtual Cell delimited() const { return {}; }
};

}  // namespace headrace::formats
