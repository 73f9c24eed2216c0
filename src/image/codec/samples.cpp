#include "image/codec/samples.h"

#include <algorithm>
#include <bit>

#include "core/fail.h"
#include "core/vector_clones.h"
#include "image/kernel/planes.h"

namespace headrace::image {
namespace {

static_assert(std::endian::native == std::endian::little);

/// A 16-bit sample below this uses 14 bits at most.
constexpr uint16_t kDimBelow = 16384;

/// One row of a view. In a grey image the three channels are the same bytes.
struct ChannelRows {
  const uint8_t* red;
  ptrdiff_t channel_stride;
  ptrdiff_t pixel_stride;
  ptrdiff_t width;

  ChannelRows(const View& view, int y)
      : red(view.row(0, y)),
        channel_stride(view.channels == 1 ? 0 : view.channel_stride),
        pixel_stride(view.pixel_stride),
        width(view.size.width) {}

  /// Calls `use(x, red, green, blue)` for each pixel. The common layouts get loops of their own
  /// with constant strides, which the compiler vectorises.
  template <typename Sample, typename Use>
  [[gnu::always_inline]] void each_pixel(const Use& use) const {
    constexpr ptrdiff_t kBytes = sizeof(Sample);
    if (pixel_stride == kBytes) {
      each_pixel<Sample>(kBytes, channel_stride, use);
    } else if (pixel_stride == 3 * kBytes && channel_stride == kBytes) {
      each_pixel<Sample>(3 * kBytes, kBytes, use);
    } else if (pixel_stride == 3 * kBytes && channel_stride == -kBytes) {
      each_pixel<Sample>(3 * kBytes, -kBytes, use);
    } else {
      each_pixel<Sample>(pixel_stride, channel_stride, use);
    }
  }

 private:
  template <typename Sample, typename Use>
  [[gnu::always_inline]] void each_pixel(ptrdiff_t across, ptrdiff_t apart, const Use& use) const {
    for (ptrdiff_t x = 0; x < width; ++x) {
      const uint8_t* pixel = red + (x * across);
      use(x, sample_at<Sample>(pixel), sample_at<Sample>(pixel + apart),
          sample_at<Sample>(pixel + (2 * apart)));
    }
  }
};

HEADRACE_VECTOR_CLONES void write_rgb_row(ChannelRows row, uint8_t* __restrict out) {
  row.each_pixel<uint8_t>([out](ptrdiff_t x, uint8_t red, uint8_t green, uint8_t blue) {
    out[3 * x] = red;
    out[(3 * x) + 1] = green;
    out[(3 * x) + 2] = blue;
  });
}

/// The weights of `gray_of` add up to one, so a grey pixel keeps its level.
HEADRACE_VECTOR_CLONES void write_gray_row(ChannelRows row, uint8_t* __restrict out) {
  row.each_pixel<uint8_t>([out](ptrdiff_t x, uint8_t red, uint8_t green, uint8_t blue) {
    out[x] = static_cast<uint8_t>(gray_of(red, green, blue));
  });
}

HEADRACE_VECTOR_CLONES void write_widened_row(ChannelRows row, uint16_t* __restrict out) {
  row.each_pixel<uint8_t>([out](ptrdiff_t x, uint8_t red, uint8_t green, uint8_t blue) {
    out[x] = static_cast<uint16_t>(gray_of(red, green, blue) * 257);
  });
}

HEADRACE_VECTOR_CLONES void write_gray16_row(ChannelRows row, uint16_t* __restrict out) {
  row.each_pixel<uint16_t>([out](ptrdiff_t x, uint16_t red, uint16_t green, uint16_t blue) {
    out[x] = static_cast<uint16_t>(gray_of(red, green, blue));
  });
}

HEADRACE_VECTOR_CLONES bool row_has_color(ChannelRows row, int sample_bytes) {
  int differences = 0;
  const auto compare = [&](ptrdiff_t /*x*/, int red, int green, int blue) {
    differences |= (red ^ green) | (red ^ blue);
  };
  if (sample_bytes == 1) {
    row.each_pixel<uint8_t>(compare);
  } else {
    row.each_pixel<uint16_t>(compare);
  }
  return differences != 0;
}

/// Returns the largest sample of 16-bit grey, or an earlier one that is too large to be dim.
uint16_t brightest_gray16(const View& view) {
  uint16_t largest = 0;
  for (int y = 0; y < view.size.height && largest < kDimBelow; ++y) {
    ChannelRows(view, y).each_pixel<uint16_t>(
        [&](ptrdiff_t, uint16_t gray, uint16_t, uint16_t) { largest = std::max(largest, gray); });
  }
  return largest;
}

void check_holds_classes(const View& view) {
  for (int y = 0; y < view.size.height; ++y) {
    if (!row_has_color({view, y}, view.sample_bytes)) continue;
    fail<DataError>(
        "the mask holds colours and not class numbers; map its colours to classes in a map(), or "
        "pass it as paired=");
  }
}

bool has_layout(const View& view, const View& layout) {
  return view.channels == layout.channels && view.sample_bytes == layout.sample_bytes &&
         view.pixel_stride == layout.pixel_stride && view.row_stride > 0 &&
         (view.channels == 1 || view.channel_stride == layout.channel_stride);
}

View copy_to_layout(const View& view, View layout, Scratch& scratch) {
  uint8_t* const pixels = scratch.take(layout.row_stride * layout.size.height);
  for (int y = 0; y < view.size.height; ++y) {
    uint8_t* const out = pixels + (y * layout.row_stride);
    if (layout.channels == 3) {
      write_rgb_row({view, y}, out);
    } else if (layout.sample_bytes == 1) {
      write_gray_row({view, y}, out);
    } else if (view.sample_bytes == 1) {
      write_widened_row({view, y}, reinterpret_cast<uint16_t*>(out));
    } else {
      write_gray16_row({view, y}, reinterpret_cast<uint16_t*>(out));
    }
  }
  layout.data = pixels;
  return layout;
}

}  // namespace

View dense_layout(Size size, Samples samples, int class_bytes) {
  if (samples == Samples::kRgb) return View::interleaved(nullptr, size, ptrdiff_t{size.width} * 3);
  if (samples == Samples::kClasses) return View::planar(nullptr, size, 1, class_bytes);
  return View::planar(nullptr, size, 1, samples == Samples::kGray16 ? 2 : 1);
}

Decoded convert_samples(const View& view, Rect region, Samples samples, Scratch& scratch) {
  if (samples == Samples::kClasses && view.channels == 3) check_holds_classes(view);
  const View layout = dense_layout(region.size, samples, view.sample_bytes);
  View part = view.crop(region);
  if (has_layout(part, layout)) return {part};

  Losses losses;
  if (part.sample_bytes > layout.sample_bytes) {
    // Colour always gives its high byte, as in Pillow.
    const uint16_t brightest = view.channels == 1 ? brightest_gray16(view) : UINT16_MAX;
    const bool high_byte = brightest > UINT8_MAX;
    losses = {.high_byte = high_byte && view.channels == 1,
              .dim = high_byte && brightest < kDimBelow,
              .low_byte = !high_byte && brightest > 0};
    part.data += high_byte ? 1 : 0;
    part.sample_bytes = 1;
  }
  return {copy_to_layout(part, layout, scratch), losses};
}

}  // namespace headrace::image
