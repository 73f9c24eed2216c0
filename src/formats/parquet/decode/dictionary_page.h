#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "formats/dictionary.h"
#include "formats/parquet/decode/chunk_input.h"
#include "formats/parquet/decode/page_header.h"

namespace headrace::formats {

/// The dictionary of a column chunk. It may outlive the reader, but not the source.
class DictionaryPage : public Dictionary {
 public:
  /// Damage throws a parquet::ParquetException.
  DictionaryPage(const ChunkInput& input, const PageHeader& header, Buffer content);

  [[nodiscard]] uint32_t null_index() const { return entries_; }
  [[nodiscard]] int64_t size() const override { return int64_t{entries_} + 1; }

  /// Whether the entries are texts that have all been found to be UTF-8.
  [[nodiscard]] bool is_utf8() const { return is_utf8_; }

  /// The memory that cells point into.
  [[nodiscard]] const Buffer& owner() const { return content_; }

  /// Writes physical values, as a `ValueDecoder` does. No index may be that of the null.
  void look_up(std::span<const uint32_t> indices, std::byte* out) const;

  void decode(std::span<const uint32_t> indices, Column& out,
              const BufferPool& pool) const override;

 private:
  void find_strings(const BufferPool& pool);
  void halve_if_small(const BufferPool& pool);

  const ParquetColumn& column_;
  const Field& field_;
  const std::string& path_;
  uint32_t entries_;
  Buffer content_;
  Buffer starts_;  ///< For byte strings, the uint32 offset of each one's length, and then the end.
  bool is_utf8_ = false;

  /// Whether 64-bit integers are kept in 32 bits, as they all fit. Look-ups are limited by cache
  /// misses, and every open reader holds its dictionaries.
  bool halved_ = false;
};

}  // namespace headrace::formats
