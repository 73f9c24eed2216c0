#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "core/column/scalar_value.h"
#include "core/memory/buffer_pool.h"
#include "formats/parquet/schema.h"

namespace headrace::formats {

/// Converts the physical values from a `LeafReader` to the dtype of the dataset's field, which may
/// be wider than this file's.
class ValueConverter {
 public:
  /// All arguments but `pool` must outlive the converter. `path` is the file's, for errors.
  ValueConverter(const ParquetColumn& column, const Field& target, const std::string& path,
                 BufferPool pool);

  /// Whether the physical values need no conversion.
  [[nodiscard]] bool as_stored() const { return as_stored_; }

  /// Throws a DataError for a value that would not stay exact.
  void convert(const std::byte* values, int64_t count, std::byte* out) const;

  // For numbers that do not come as Parquet's physical values, these are the steps of `convert`.

  /// Stores a decimal's digits as a number of the file's own dtype.
  void store_decimal(Exact unscaled, std::byte* out) const;

  /// Whether the file's dtype must be converted by `widen`, which takes aligned numbers.
  [[nodiscard]] bool widens() const { return widens_; }
  void widen(const std::byte* numbers, int64_t count, std::byte* out) const;

  [[noreturn]] void fail_misfit(const std::string& value) const;

 private:
  void decode(const std::byte* values, int64_t count, std::byte* out) const;
  void decode_decimals(const std::byte* values, int64_t count, std::byte* out) const;
  void decode_int96(const std::byte* values, int64_t count, int64_t* out) const;

  const ParquetColumn& column_;
  const std::string& path_;
  BufferPool pool_;
  Exact decimal_power_;
  const Field& stored_;
  const Field& target_;
  bool widens_;
  bool as_stored_;
};

}  // namespace headrace::formats
