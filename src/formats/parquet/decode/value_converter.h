#pragma once

#include <cstddef>
#include <cstdint>

#include "formats/parquet/decode/leaf_reader.h"

namespace headrace::formats {

/// Converts the physical values from a `LeafReader` to the dtype of the dataset's field, which may
/// be wider than this file's.
class ValueConverter {
 public:
  /// Both arguments must outlive the converter.
  ValueConverter(const ChunkInput& input, const Field& target);

  /// Whether the physical values need no conversion.
  [[nodiscard]] bool as_stored() const { return as_stored_; }

  /// Throws a DataError for a value that would not stay exact.
  void convert(const std::byte* values, int64_t count, std::byte* out) const;

 private:
  void decode(const std::byte* values, int64_t count, std::byte* out) const;
  void decode_decimals(const std::byte* values, int64_t count, std::byte* out) const;
  void decode_int96(const std::byte* values, int64_t count, int64_t* out) const;
  void widen(const std::byte* numbers, int64_t count, std::byte* out) const;
  [[noreturn]] void fail_misfit(const std::string& value) const;

  const ChunkInput& input_;
  const Field& stored_;
  const Field& target_;
  bool widens_;
  bool as_stored_;
};

}  // namespace headrace::formats
