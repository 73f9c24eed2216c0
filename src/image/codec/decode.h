#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "image/codec/samples.h"
#include "image/kernel/scratch.h"
#include "image/view.h"

namespace headrace::image {

/// `rect` lies in the image reduced by `shrink`, whose sides are ceil(side / shrink).
struct Region {
  Rect rect;
  int shrink = 1;
};

/// Gets the size of the whole image before any pixel is decoded, and returns the part to decode.
/// Its `shrink` is a power of two up to `max_shrink`. That is 8 for a JPEG file, and 1 for other
/// formats and for class numbers, which must not be averaged.
using ChooseRegion = std::function<Region(Size size, int max_shrink)>;

/// Decodes the chosen region of an image file. The pixels are held in `scratch`, or are part of
/// `encoded` if the file stores them as they are wanted. Whether DataError is thrown does not
/// depend on the region.
Decoded decode(std::span<const std::byte> encoded, Samples samples, const ChooseRegion& choose,
               Scratch& scratch);

}  // namespace headrace::image
