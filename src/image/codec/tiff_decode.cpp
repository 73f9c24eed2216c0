#include <algorithm>
#include <string_view>
#include <utility>

#include "core/fail.h"
#include "image/codec/cmyk.h"
#include "image/codec/codecs.h"
#include "image/codec/tiff_file.h"
#include "image/codec/tiff_raster.h"

namespace headrace::image {
namespace {

[[noreturn]] void refuse_tiff_kind(std::string_view content) {
  fail<DataError>(
      "the TIFF image holds {}, which is not supported; convert it to grey or RGB of 8 or 16 "
      "bits, or decode it in a map()",
      content);
}

/// What a file's samples stand for.
struct TiffColors {
  int photometric;
  int bits;
  int channels;
  int first_extra = EXTRASAMPLE_UNSPECIFIED;  ///< The meaning of the channel after the colours.

  /// Throws if the samples cannot be turned into grey levels or colours.
  explicit TiffColors(const TiffFile& file)
      : photometric(file.tag<uint16_t>(TIFFTAG_PHOTOMETRIC)),
        bits(file.tag<uint16_t>(TIFFTAG_BITSPERSAMPLE)),
        channels(file.tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL)) {
    uint16_t count = 0;
    const uint16_t* extras = nullptr;
    if (TIFFGetField(file.handle(), TIFFTAG_EXTRASAMPLES, &count, &extras) != 0 && count > 0) {
      first_extra = extras[0];
    }

    const int format = file.tag<uint16_t>(TIFFTAG_SAMPLEFORMAT);
    if (format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_INT && format != SAMPLEFORMAT_VOID) {
      refuse_tiff_kind("floating-point or complex numbers");
    }
    if (color_channels() == 0) {
      refuse_tiff_kind(photometric == PHOTOMETRIC_CIELAB
                           ? "Lab colours"
                           : fmt::format("photometric interpretation {}", photometric));
    }
    if (channels < color_channels() || channels > max_channels()) {
      refuse_tiff_kind(fmt::format("{} bands", channels));
    }
    if (format == SAMPLEFORMAT_INT && !(gray() && bits % 8 == 0)) {
      refuse_tiff_kind(fmt::format("{} signed samples of {} bits a pixel", channels, bits));
    }
    if (!has_known_depth()) refuse_tiff_kind(fmt::format("samples of {} bits", bits));
  }

  [[nodiscard]] bool gray() const {
    return photometric == PHOTOMETRIC_MINISBLACK || photometric == PHOTOMETRIC_MINISWHITE ||
           (photometric == PHOTOMETRIC_YCBCR && channels == 1);
  }

  [[nodiscard]] int color_channels() const {
    if (gray() || photometric == PHOTOMETRIC_PALETTE) return 1;
    if (photometric == PHOTOMETRIC_RGB || photometric == PHOTOMETRIC_YCBCR) return 3;
    return photometric == PHOTOMETRIC_SEPARATED ? 4 : 0;
  }

 private:
  /// Grey with more than alpha is a multispectral image, whose first band must not pass for it.
  [[nodiscard]] int max_channels() const {
    if (gray()) return first_extra == EXTRASAMPLE_UNSPECIFIED ? 1 : 2;
    return photometric == PHOTOMETRIC_PALETTE ? 2 : 6;
  }

  [[nodiscard]] bool has_known_depth() const {
    if (color_channels() > 1) return bits == 8 || bits == 16;
    if (bits == 1 || bits == 2 || bits == 4 || bits == 8) return true;
    return gray() && ((bits > 8 && bits <= 16) || bits == 32 || bits == 64);
  }
};

/// The indices have been unpacked, so the palette's `bits` is 8.
std::optional<Palette> tiff_palette(const TiffFile& file, const TiffColors& colors) {
  if (colors.photometric == PHOTOMETRIC_PALETTE) {
    const uint16_t* red = nullptr;
    const uint16_t* green = nullptr;
    const uint16_t* blue = nullptr;
    if (TIFFGetField(file.handle(), TIFFTAG_COLORMAP, &red, &green, &blue) == 0) file.refuse();
    const auto high = [](uint16_t level) { return static_cast<uint8_t>(level >> 8); };
    Palette palette;
    for (int i = 0; i < 1 << colors.bits; ++i) {
      palette.colors[i] = {high(red[i]), high(green[i]), high(blue[i])};
    }
    return palette;
  }
  // Pillow inverts grey only up to 8 bits. Deeper samples are measurements, and keep their values.
  const bool inverted = colors.photometric == PHOTOMETRIC_MINISWHITE;
  if (!colors.gray() || colors.bits > 8 || (colors.bits == 8 && !inverted)) return std::nullopt;
  Palette palette = Palette::grays(colors.bits, inverted);
  palette.bits = 8;
  return palette;
}

/// Replaces the first three channels with `mix(channel, fourth channel)`, in the scratch that holds
/// them. As in Pillow, 16-bit samples are first cut to their high byte.
template <typename Mix>
void mix_with_fourth_channel(View& view, const Mix& mix) {
  view.data += std::exchange(view.sample_bytes, 1) - 1;
  for (int y = 0; y < view.size.height; ++y) {
    const uint8_t* const fourth = view.row(3, y);
    for (int c = 0; c < 3; ++c) {
      auto* const row = const_cast<uint8_t*>(view.row(c, y));
      for (ptrdiff_t x = 0; x < view.size.width; ++x) {
        row[x * view.pixel_stride] = mix(row[x * view.pixel_stride], fourth[x * view.pixel_stride]);
      }
    }
  }
}

View read_tiff_colors(const TiffFile& file, const TiffColors& colors, Size size, Scratch& scratch) {
  const int compression = file.tag<uint16_t>(TIFFTAG_COMPRESSION);
  // libtiff leaves JBIG to a library under the GPL, which the wheel does not carry.
  if (compression == COMPRESSION_JBIG) refuse_tiff_kind("JBIG data");
  const bool ycbcr = colors.photometric == PHOTOMETRIC_YCBCR && !colors.gray();
  const bool libjpeg_converts = ycbcr && compression == COMPRESSION_JPEG &&
                                file.tag<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_CONTIG;
  if (libjpeg_converts) TIFFSetField(file.handle(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
  View view = ycbcr && !libjpeg_converts ? read_tiff_as_rgba(file, size, scratch)
                                         : read_tiff_samples(file, size, scratch);

  if (colors.photometric == PHOTOMETRIC_SEPARATED) {
    mix_with_fourth_channel(
        view, [](int ink, int black) { return light_left_by(255 - ink, 255 - black); });
  } else if (colors.photometric == PHOTOMETRIC_RGB && colors.channels > 3 &&
             colors.first_extra == EXTRASAMPLE_ASSOCALPHA) {
    mix_with_fourth_channel(view, [](int level, int alpha) {
      return static_cast<uint8_t>(alpha == 0 ? 0 : std::min(level * 255 / alpha, 255));
    });
  }
  view.channels = std::min(colors.color_channels(), 3);
  return view;
}

/// Changes only the strides. The tag's values are named for where the first stored row and column
/// belong.
View turn_tiff_upright(View view, int orientation) {
  if (orientation >= ORIENTATION_LEFTTOP) {
    std::swap(view.size.height, view.size.width);
    std::swap(view.row_stride, view.pixel_stride);
    orientation -= ORIENTATION_LEFTTOP - ORIENTATION_TOPLEFT;
  }
  if (orientation == ORIENTATION_TOPRIGHT || orientation == ORIENTATION_BOTRIGHT) {
    view.data += (view.size.width - 1) * view.pixel_stride;
    view.pixel_stride = -view.pixel_stride;
  }
  if (orientation == ORIENTATION_BOTRIGHT || orientation == ORIENTATION_BOTLEFT) {
    view.data += (view.size.height - 1) * view.row_stride;
    view.row_stride = -view.row_stride;
  }
  return view;
}

}  // namespace

NativePixels decode_tiff(std::span<const uint8_t> file, const DecodeRequest& request,
                         Scratch& scratch) {
  const TiffFile tiff(file);
  const TiffColors colors(tiff);
  const int64_t height = tiff.tag<uint32_t>(TIFFTAG_IMAGELENGTH);
  const int64_t width = tiff.tag<uint32_t>(TIFFTAG_IMAGEWIDTH);
  // Pillow obeys the orientation of a TIFF file without being asked, unlike that of other formats.
  const int orientation = tiff.tag<uint16_t>(TIFFTAG_ORIENTATION);
  const bool sideways = orientation >= ORIENTATION_LEFTTOP;
  const Rect region = request.choose(sideways ? width : height, sideways ? height : width).rect;
  const Size size{static_cast<int>(height), static_cast<int>(width)};
  const View stored = read_tiff_colors(tiff, colors, size, scratch);
  return {turn_tiff_upright(stored, orientation), region, tiff_palette(tiff, colors)};
}

}  // namespace headrace::image
