#pragma once

#include <cstdint>
#include <span>

#include "image/codec/decode.h"

namespace headrace::image {

// Each of these implements `decode` for one format, and calls `choose` before it allocates memory
// for pixels.
View decode_jpeg(std::span<const uint8_t> file, const ChooseRegion& choose, Scratch& scratch);
View decode_png(std::span<const uint8_t> file, const ChooseRegion& choose, Scratch& scratch);
View decode_webp(std::span<const uint8_t> file, const ChooseRegion& choose, Scratch& scratch);

}  // namespace headrace::image
