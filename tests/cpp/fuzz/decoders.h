#pragma once

#include <stdexcept>
#include <string_view>

// Harnesses that hold our own decoders to another implementation.
namespace headrace::fuzz {

inline void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

/// A raw Snappy block.
void snappy_block(std::string_view input);

/// A quarter of the count of values, their limit (0 for none), their width in bits, and runs of the
/// RLE and bit-packed hybrid.
void parquet_rle(std::string_view input);

/// Four bytes, and then the pages of a column chunk with their headers. The first byte is the
/// physical type, plus 8 if it is nullable, 16 for a list, and 32 times the number of a codec. The
/// second is the level to start from. The last two are the count of levels.
void parquet_chunk(std::string_view input);

/// A footer, without its length and the closing "PAR1".
void parquet_nesting(std::string_view input);

/// The levels of three leaves, with a byte of 255 between them. Each other byte is a repetition
/// level times 16, plus a definition level.
void parquet_levels(std::string_view input);

}  // namespace headrace::fuzz
