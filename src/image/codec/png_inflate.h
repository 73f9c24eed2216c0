#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "image/kernel/scratch.h"
#include "image/view.h"

namespace headrace::image {

/// The fast path for PNG files with one channel of up to 8 bits and no interlacing, as masks are.
/// libpng can only use zlib, which inflates long runs several times more slowly than libdeflate.
///
/// `chunks` is the file from its first IDAT chunk on. Samples of under 8 bits stay packed, and
/// those below or to the right of `region` are left undefined. If anything in the whole image is
/// irregular, nothing is returned, so that libpng can judge the file.
std::optional<View> inflate_png(std::span<const uint8_t> chunks, Size size, int bits, Rect region,
                                Scratch& scratch);

}  // namespace headrace::image
