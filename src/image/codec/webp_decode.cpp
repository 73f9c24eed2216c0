#include <webp/decode.h>
#include <webp/demux.h>

#include <algorithm>
#include <memory>

#include "core/fail.h"
#include "image/codec/codecs.h"

namespace headrace::image {

NativePixels decode_webp(std::span<const uint8_t> file, const DecodeRequest& request,
                         Scratch& scratch) {
  const WebPData data{file.data(), file.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> demuxer(WebPDemux(&data),
                                                                         WebPDemuxDelete);
  WebPIterator frame{};
  if (!demuxer || WebPDemuxGetFrame(demuxer.get(), 1, &frame) == 0) {
    fail<DataError>("the WebP image is truncated or damaged");
  }
  const std::unique_ptr<WebPIterator, decltype(&WebPDemuxReleaseIterator)> release(
      &frame, WebPDemuxReleaseIterator);

  const Size size{static_cast<int>(WebPDemuxGetI(demuxer.get(), WEBP_FF_CANVAS_HEIGHT)),
                  static_cast<int>(WebPDemuxGetI(demuxer.get(), WEBP_FF_CANVAS_WIDTH))};
  const Rect region = request.choose(size.height, size.width).rect;
  const int stride = size.width * 3;
  const size_t bytes = area(size) * 3;
  uint8_t* pixels = scratch.take(bytes);

  // An animation's first frame may cover part of the canvas. The demuxer checks that it fits.
  if (Size{frame.height, frame.width} != size) std::fill_n(pixels, bytes, 0);
  const size_t offset = (ptrdiff_t{frame.y_offset} * stride) + (ptrdiff_t{frame.x_offset} * 3);
  if (WebPDecodeRGBInto(frame.fragment.bytes, frame.fragment.size, pixels + offset, bytes - offset,
                        stride) == nullptr) {
    fail<DataError>("the WebP image is damaged");
  }
  return {View::interleaved(pixels, size, stride), region};
}

}  // namespace headrace::image
