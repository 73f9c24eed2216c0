#include "image/codec/orientation.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace headrace::image {

Orientation::Orientation(int orientation)
    : reverses_rows_(orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7),
      reverses_columns_(orientation == 2 || orientation == 3 || orientation >= 7),
      transposes_(orientation >= 5) {}

Size Orientation::upright_size(Size stored) const {
  return transposes_ ? Size{stored.width, stored.height} : stored;
}

Rect Orientation::stored_region(Rect region, Size stored) const {
  if (transposes_) region = {region.left, region.top, {region.size.width, region.size.height}};
  if (reverses_rows_) region.top = stored.height - region.bottom();
  if (reverses_columns_) region.left = stored.width - region.right();
  return region;
}

Reduction Orientation::reduction(Size stored, int shrink) const {
  // The last row and column of a reduced image may stand for fewer pixels than the others.
  const auto lead = [&](int length, bool reversed) {
    return reversed ? -length & (shrink - 1) : 0;
  };
  const Size leads =
      upright_size({lead(stored.height, reverses_rows_), lead(stored.width, reverses_columns_)});
  return {shrink, leads.height, leads.width};
}

View Orientation::apply(const View& stored, Scratch& scratch) const {
  if (!reverses_rows_ && !reverses_columns_ && !transposes_) return stored;
  const uint8_t* corner = stored.row(0, reverses_rows_ ? stored.size.height - 1 : 0);
  if (reverses_columns_) corner += (stored.size.width - 1) * stored.pixel_stride;
  ptrdiff_t down = reverses_rows_ ? -stored.row_stride : stored.row_stride;
  ptrdiff_t across = reverses_columns_ ? -stored.pixel_stride : stored.pixel_stride;
  if (transposes_) std::swap(down, across);

  View upright = stored;
  const Size size = upright.size = upright_size(stored.size);
  const ptrdiff_t stride = upright.row_stride = size.width * stored.pixel_stride;
  uint8_t* pixels = scratch.take(stride * size.height);
  upright.data = pixels;
  // A transposition goes in strips, so that the rows that it reads stay in the cache.
  const ptrdiff_t strip = transposes_ ? 64 : size.width;
  const auto copy = [=]<ptrdiff_t kBytes>() {
    for (ptrdiff_t left = 0; left < size.width; left += strip) {
      const ptrdiff_t right = std::min<ptrdiff_t>(left + strip, size.width);
      for (ptrdiff_t y = 0; y < size.height; ++y) {
        for (ptrdiff_t x = left; x < right; ++x) {
          std::memcpy(pixels + (y * stride) + (x * kBytes), corner + ((y * down) + (x * across)),
                      kBytes);
        }
      }
    }
  };
  if (stored.pixel_stride == 1) copy.operator()<1>();
  if (stored.pixel_stride == 2) copy.operator()<2>();
  if (stored.pixel_stride == 3) copy.operator()<3>();
  return upright;
}

}  // namespace headrace::image
