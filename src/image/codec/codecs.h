#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "image/codec/decode.h"
#include "image/codec/palette.h"

namespace headrace::image {

/// What the caller of `decode` asks of a codec.
struct DecodeRequest {
  /// A codec may ignore this. It lets one pick, of several forms, that which needs no conversion.
  Samples samples;
  const ChooseRegion& chooser;

  /// Checks the size that a header states, and asks for the region. A codec calls this before it
  /// allocates memory for pixels.
  [[nodiscard]] Region choose(int64_t height, int64_t width, int max_shrink = 1) const;
};

/// A file's own grey levels, colours or palette indices, held in the codec's scratch or in the
/// file. Strides step over alpha, and may be negative.
struct NativePixels {
  /// This must be the whole image where `convert_samples` judges all of it: for 16-bit grey, and
  /// for colour that is wanted as class numbers.
  View view;
  Rect region;  ///< Where the chosen region is in `view`.
  std::optional<Palette> palette;
};

using Codec = NativePixels(std::span<const uint8_t> file, const DecodeRequest& request,
                           Scratch& scratch);

Codec decode_bmp;
Codec decode_gif;
Codec decode_jpeg;
Codec decode_png;
Codec decode_pnm;
Codec decode_tiff;
Codec decode_webp;

}  // namespace headrace::image
