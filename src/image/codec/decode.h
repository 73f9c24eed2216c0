#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "image/kernel/scratch.h"
#include "image/view.h"

namespace headrace::image {

/// Gets the size of the whole image before any pixel is decoded, and returns the part to decode.
using ChooseRegion = std::function<Rect(Size)>;

/// Decodes the chosen region of a JPEG, PNG or WebP file to interleaved RGB, held in `scratch`. The
/// values are those of Pillow's `convert("RGB")`. Whether DataError is thrown does not depend on
/// the region.
View decode(std::span<const std::byte> encoded, const ChooseRegion& choose, Scratch& scratch);

}  // namespace headrace::image
