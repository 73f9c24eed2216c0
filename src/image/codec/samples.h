#pragma once

#include <cstdint>

#include "image/kernel/scratch.h"
#include "image/view.h"

namespace headrace::image {

/// What the caller wants for each pixel. With one channel, the samples of a row are adjacent.
enum class Samples : uint8_t {
  kRgb,     ///< Interleaved 8-bit colour, as from Pillow's `convert("RGB")`.
  kGray,    ///< One byte, as from Pillow's `convert("L")`.
  kGray16,  ///< A native-endian uint16. An 8-bit level is multiplied by 257.
  kClasses  ///< A mask's class number, in one byte or two as the source has it.
};

/// What became of samples that the result does not hold as they were stored.
struct Losses {
  bool high_byte = false;  ///< 16-bit grey was cut to its high byte.
  bool dim = false;        ///< That grey used 14 bits at most, so the image came out dark.
  bool low_byte = false;   ///< 16-bit grey that was not all black kept its values in 8 bits.
  bool indices = false;    ///< The indices of a palette were replaced by its colours.
};

struct Decoded {
  View view;
  Losses losses;
};

/// Converts `region` of an image with 1 or 3 channels of 1 or 2 bytes, and any strides. The result
/// is part of `view` if that has the wanted form already. If not, it is held in `scratch`, which
/// must not be where `view` is held.
///
/// Two things are judged on all of `view`. 16-bit grey gives its high byte as an 8-bit level,
/// unless no sample passes 255. Colour gives class numbers only if its channels are equal, and is
/// a DataError otherwise.
Decoded convert_samples(const View& view, Rect region, Samples samples, Scratch& scratch);

/// The layout of an image of `samples` that has no gaps. `class_bytes` counts only for kClasses.
View dense_layout(Size size, Samples samples, int class_bytes = 1);

/// Pillow's weights, which are those of ITU-R BT.601. The samples may have 8 or 16 bits.
constexpr uint32_t gray_of(uint32_t red, uint32_t green, uint32_t blue) {
  return ((red * 19595) + (green * 38470) + (blue * 7471) + 0x8000) >> 16;
}

}  // namespace headrace::image
