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

/// A count of values, the size of the dictionary, and a page of dictionary indices.
void parquet_rle(std::string_view input);

/// A byte of flags, the size of the dictionary, a count of values, the dictionary and a data page.
void parquet_numbers(std::string_view input);

/// The levels of three leaves, with a byte of 255 between them. Each other byte is a repetition
/// level times 16, plus a definition level.
void parquet_levels(std::string_view input);

}  // namespace headrace::fuzz
