#pragma once

#include <memory>
#include <string>

#include "formats/views/subset_source.h"

namespace headrace::formats {

/// The size of the bitmap for so many rows. It has a word after the last id.
constexpr int64_t bitmap_bytes(int64_t rows) {
  return 8 * ((rows / 64) + 1);
}

/// The selection of the ids whose bits are set in `words`.
std::shared_ptr<const Selection> bitmap_selection(Buffer words, std::string fingerprint);

}  // namespace headrace::formats
