#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "headrace/dataset.h"

namespace headrace {

struct PreviewOptions {
  int64_t images = 6;  ///< Rows of the sheet.
  int64_t draws = 5;
  int64_t size = 224;  ///< Each picture's side.
  uint64_t seed = 0;
  bool png = true;  ///< Else JPEG.
};

/// An image file with a row for each of some images: its centre, and then random resized crops and
/// flips. They are a random sample where rows are cheap to reach, else the first. Bad rows are left
/// out with a warning.
std::vector<std::byte> preview_sheet(const Dataset& dataset, const std::string& column,
                                     const PreviewOptions& options = {});

}  // namespace headrace
