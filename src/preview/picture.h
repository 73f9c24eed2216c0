#pragma once

#include <cstdint>
#include <vector>

#include "headrace/batch.h"
#include "headrace/image.h"

namespace headrace::preview {

/// An image at the size that it has on a sheet, with the values that its column holds.
struct Picture {
  image::Size original;
  image::Size size;
  int channels = 3;
  std::vector<float> values;  ///< [channels, height, width]
};

/// A mask at the size of the picture that it lies on.
struct ClassMap {
  image::Size original;
  std::vector<int64_t> classes;  ///< Instance masks are numbered from 1.
};

/// Whether a mask has a plane for each object, and not class numbers.
bool holds_instances(const Field& mask);

// These two read the first row of a column, and throw DataError if that is no image.

/// Takes image files, decoded images and arrays, and gives the longer side `side` pixels.
Picture read_picture(const Field& field, const Column& column, int side);

/// Takes arrays of [H, W] or [masks, H, W].
ClassMap read_classes(const Field& field, const Column& column, image::Size size);

/// Returns the white of the fewest bits, and at least eight, that hold `level`.
float full_scale_for(float level);

}  // namespace headrace::preview
