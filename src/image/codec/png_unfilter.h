#pragma once

#include <cstddef>
#include <cstdint>

namespace headrace::image {

inline constexpr uint8_t kLastPngFilter = 4;

/// Undoes a PNG filter in place, on the first `count` bytes of a row whose pixels have one byte at
/// most. `above` is the unfiltered row before it, or zeros. It is quickest on flat areas.
void unfilter_png_row(uint8_t filter, const uint8_t* above, uint8_t* row, ptrdiff_t count);

}  // namespace headrace::image
