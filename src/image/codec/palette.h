#pragma once

#include <array>
#include <cstdint>

#include "image/codec/samples.h"

namespace headrace::image {

/// The meaning of samples of up to 8 bits that are not plain grey levels.
struct Palette {
  using Color = std::array<uint8_t, 3>;

  /// An index that the file gives no colour is black.
  std::array<Color, 256> colors{};
  /// The bits of an index: 1, 2, 4 or 8. Below 8, a byte holds several, from its highest bit on.
  int bits = 8;
  /// A pixel's class is its index if this is 0, and otherwise its red level divided by this.
  int levels_per_class = 0;

  /// Evenly spaced grey levels. As in Pillow, the classes are those levels, but 0 and 1 for black
  /// and white if there are only two.
  static Palette grays(int bits, bool zero_is_white = false);
};

/// Does what `convert_samples` does, for palette indices. If those are packed, the pixel stride of
/// `indices` is 0.
View look_up_samples(const View& indices, const Palette& palette, Rect region, Samples samples,
                     Scratch& scratch);

/// Gives a byte each to `count` samples of 1, 2 or 4 bits, from sample number `first` on.
void unpack_samples(const uint8_t* packed, int bits, ptrdiff_t first, ptrdiff_t count,
                    uint8_t* out);

}  // namespace headrace::image
