#pragma once

#include <iconv.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>

#include "formats/io/byte_stream.h"

namespace headrace::formats {

/// Whether text in this encoding needs no conversion. UTF-8 is the default.
bool is_utf8_encoding(const std::optional<std::string>& encoding);

/// Reads a file's text as UTF-8. Offsets count bytes of that text.
class TextStream {
 public:
  /// Starts at `wanted.begin`, and can read past `wanted.end`. Throws ArgumentError if iconv does
  /// not know the encoding.
  TextStream(const storage::FileSet& files, size_t index, Compression compression,
             const std::optional<std::string>& encoding, Range wanted, const BufferPool& pool);

  /// Returns the number of bytes read, which is zero only at the end. `out` must have room for
  /// one character.
  int64_t read(std::span<char> out);

  /// Whether exactly the wanted part has been read.
  [[nodiscard]] bool at_wanted_end() const { return bytes_.position() == wanted_end_; }

  [[nodiscard]] const std::string& path() const { return bytes_.info().path; }

 private:
  int64_t convert(std::span<char> out);

  std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)> converter_;
  std::string encoding_;
  ByteStream bytes_;
  int64_t wanted_end_;
};

}  // namespace headrace::formats
